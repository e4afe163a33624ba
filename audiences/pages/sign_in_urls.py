"""The addresses for signing in. Of allauth's, only the two-factor ones are mounted, under the names it expects."""

from allauth.mfa.base import views as two_factor
from allauth.mfa.recovery_codes import views as codes
from allauth.mfa.totp import views as app
from django.contrib.auth.views import LogoutView
from django.urls import path

from audiences.pages import passwords, sign_in

urlpatterns = [
    path("sign-in/", sign_in.SignIn.as_view(), name="sign-in"),
    path("sign-in/", sign_in.SignIn.as_view(), name="account_login"),
    path("sign-in/code/", two_factor.authenticate, name="mfa_authenticate"),
    path("sign-in/sso/", sign_in.start_sso, name="sso"),
    path("sign-in/sso/callback/", sign_in.finish_sso, name="sso-callback"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
    path("join/<str:secret>/", sign_in.join, name="join"),
    path("password/forgot/", passwords.AskForReset.as_view(), name="forgot-password"),
    path("password/reset/<uidb64>/<token>/", passwords.ResetPassword.as_view(), name="reset-password"),
    path("two-factor/", two_factor.index, name="mfa_index"),
    path("two-factor/on/", app.activate_totp, name="mfa_activate_totp"),
    path("two-factor/off/", app.deactivate_totp, name="mfa_deactivate_totp"),
    path("two-factor/codes/", codes.view_recovery_codes, name="mfa_view_recovery_codes"),
    path("two-factor/codes/new/", codes.generate_recovery_codes, name="mfa_generate_recovery_codes"),
    path("two-factor/codes/download/", codes.download_recovery_codes, name="mfa_download_recovery_codes"),
]

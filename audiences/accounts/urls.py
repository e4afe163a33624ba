from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path

from audiences.accounts import views

urlpatterns = [
    path("sign-in/", LoginView.as_view(template_name="accounts/sign_in.html"), name="sign-in"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
    path("password/", views.ChangePassword.as_view(), name="password"),
    path("accounts/", views.list_accounts, name="accounts"),
    path("accounts/new/", views.edit_account, name="new-account"),
    path("accounts/<int:pk>/", views.edit_account, name="account"),
    path("accounts/teams/new/", views.edit_team, name="new-team"),
    path("accounts/teams/<int:pk>/", views.edit_team, name="team"),
]

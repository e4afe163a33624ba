"""Resetting a forgotten password. It signs nobody in, so the second factor is still asked for."""

from typing import Any

from allauth.core import ratelimit
from axes.utils import reset as lift_lockout
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.forms import PasswordResetForm, SetPasswordForm
from django.contrib.auth.views import PasswordResetConfirmView, PasswordResetView
from django.http import HttpResponse
from django.urls import reverse_lazy

from audiences.core.accounts.auditing import acting_as
from audiences.core.accounts.requests import public_url


class AskForReset(PasswordResetView):
    template_name = "accounts/forgot.html"
    subject_template_name = "accounts/mail/reset_subject.txt"
    email_template_name = "accounts/mail/reset.txt"
    success_url = reverse_lazy("sign-in")

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        context = super().get_context_data(has_mail_server=settings.HAS_MAIL_SERVER, **context)
        context["form"].fields["email"].label = "E-mail"
        return context

    def form_valid(self, form: PasswordResetForm) -> HttpResponse:
        if not settings.HAS_MAIL_SERVER:
            return self.form_invalid(form)
        if not ratelimit.consume(self.request, action="reset_password", key=form.cleaned_data["email"].lower()):
            form.add_error(None, "Too many links were asked for. Use the last one, or try again in an hour.")
            return self.form_invalid(form)
        self.extra_email_context = {"site": public_url(self.request, "/").rstrip("/")}
        # The same words whether or not there is such an account.
        messages.success(
            self.request,
            "If an account with a password has that address, a link is on its way. If none comes, ask an admin.",
        )
        return super().form_valid(form)


class ResetPassword(PasswordResetConfirmView):
    template_name = "accounts/reset.html"
    success_url = reverse_lazy("sign-in")

    def get_user(self, uidb64: str) -> Any:
        account = super().get_user(uidb64)
        return account if account and account.is_active else None

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form(form_class)
        form.fields["new_password1"].help_text = "10 characters or more."
        form.fields["new_password2"].label = "New password again"
        form.fields["new_password2"].help_text = ""
        return form

    def form_valid(self, form: SetPasswordForm) -> HttpResponse:
        with acting_as(lambda: form.user):
            response = super().form_valid(form)
        lift_lockout(username=form.user.get_username())
        messages.success(self.request, "Your password is changed, and any API tokens that you had are revoked.")
        return response

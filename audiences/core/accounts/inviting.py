"""The forms that make an invitation and accept one."""

import logging
from dataclasses import dataclass
from typing import Any

from django import forms
from django.conf import settings
from django.contrib.auth.forms import BaseUserCreationForm
from django.core.mail import send_mail
from django.template.loader import render_to_string
from django.urls import reverse

from audiences.core.accounts.invitations import Invitation
from audiences.core.accounts.models import Account, accounts_at
from audiences.core.accounts.requests import Request, public_url

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Invited:
    invitation: Invitation
    link: str
    mailed: bool


class InvitationForm(forms.ModelForm):
    class Meta:
        model = Invitation
        fields = ("email", "team", "is_superuser")
        labels = {"email": "E-mail", "is_superuser": "Admin"}
        help_texts = {
            "email": "Leave empty for a link to pass on yourself.",
            "team": "They will see this team’s seeds and audiences.",
            "is_superuser": "Sees everything, and manages accounts and jobs.",
        }

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        team: Any = self.fields["team"]
        team.empty_label = "Choose a team"

    def clean_email(self) -> str:
        email = self.cleaned_data["email"]
        if holders := accounts_at(email):
            raise forms.ValidationError(f"The account {holders[0]} has this address already.")
        return email

    def clean(self) -> None:
        if not (self.cleaned_data.get("team") or self.cleaned_data["is_superuser"] or "team" in self.errors):
            self.add_error("team", "Choose a team. Without one, only an admin sees anything.")

    def invite(self, request: Request) -> Invited:
        invitation = self.instance
        secret = invitation.issue(by=request.user)
        link = public_url(request, reverse("join", args=[secret]))
        return Invited(invitation, link, mailed=_mail(invitation, link, request.user))


class JoinForm(BaseUserCreationForm):
    """It asks for no address: someone who gave a colleague's would receive that colleague's single sign-on."""

    class Meta:
        model = Account
        fields = ("username",)
        help_texts = {"username": "Letters, digits and @ . + - _"}

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.fields["password1"].help_text = "10 characters or more."
        self.fields["password2"].label = "Password again"
        self.fields["password2"].help_text = ""

    def clean_username(self) -> str:
        username = self.cleaned_data["username"]
        if Account.objects.filter(username__iexact=username).exists():
            raise forms.ValidationError("This username is taken. Choose another.")
        return username


def _mail(invitation: Invitation, link: str, sender: Account) -> bool:
    """Send it now or not at all, since a later try would need the secret stored."""
    if not (invitation.email and settings.HAS_MAIL_SERVER):
        return False
    body = render_to_string("accounts/mail/invitation.txt", {"invitation": invitation, "link": link, "sender": sender})
    try:
        send_mail(f"{sender} invites you to Lookalike", body, None, [invitation.email])
    except OSError as error:
        logger.warning("An invitation could not be mailed: %s", type(error).__name__)
        return False
    return True

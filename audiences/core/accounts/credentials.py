"""Second factors and linked identities: taking them away, and logging their changes."""

from typing import Any

from allauth.mfa import signals
from allauth.mfa.models import Authenticator
from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session
from django.dispatch import receiver
from django.http import HttpRequest
from django.utils import timezone

from audiences.core.accounts.models import Account
from audiences.core.audit import audit
from workers.core.errors import BadInput


def reset_second_factor(account: Account, by: Account | None) -> None:
    if account == by:  # That page asks for a fresh sign-in, which a borrowed browser or a token does not have.
        raise BadInput("Turn off your own two-factor sign-in on its page, under Security.")
    deleted, _ = account.authenticator_set.all().delete()
    if deleted:
        _end_sessions(account)  # The lost phone may be signed in.
        audit(by, "reset", f"two-factor sign-in for {account}", None)


def unlink_identity(account: Account, by: Account) -> None:
    deleted, _ = account.socialaccount_set.all().delete()
    if deleted:
        audit(by, "unlinked", f"single sign-on for {account}", None)


@receiver(signals.authenticator_added)
def second_factor_added(request: HttpRequest, user: Account, authenticator: Authenticator, **signal: Any) -> None:
    if authenticator.type == Authenticator.Type.TOTP:
        _end_sessions(user, keep=request.session.session_key)  # They were opened without it.
        audit(user, "turned on", f"two-factor sign-in for {user}", None)


@receiver(signals.authenticator_removed)
def second_factor_removed(user: Account, authenticator: Authenticator, **signal: Any) -> None:
    if authenticator.type == Authenticator.Type.TOTP:
        audit(user, "turned off", f"two-factor sign-in for {user}", None)


@receiver(signals.authenticator_reset)
def recovery_codes_replaced(user: Account, **signal: Any) -> None:
    audit(user, "replaced", f"the recovery codes of {user}", None)


def _end_sessions(account: Account, keep: str | None = None) -> None:
    for session in Session.objects.filter(expire_date__gt=timezone.now()):
        if session.pk != keep and session.get_decoded().get(SESSION_KEY) == str(account.pk):
            session.delete()

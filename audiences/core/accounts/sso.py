"""Single sign-on by OpenID Connect: which account, if any, the provider's answer opens."""

import logging
from typing import Any

from allauth.account.adapter import get_adapter as account_adapter
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialLogin
from allauth.socialaccount.providers import registry
from allauth.socialaccount.providers.base import AuthError
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.conf import settings
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from audiences.core.accounts.invitations import Invitation, invitations_to, open_invitations
from audiences.core.accounts.models import Account, accounts_at, same_address
from audiences.core.accounts.requests import public_url
from audiences.core.audit import audit
from workers.core.errors import BadInput

logger = logging.getLogger(__name__)


class Client(OpenIDConnectOAuth2Adapter):
    def get_callback_url(self, request: HttpRequest, app: Any) -> str:
        """Behind a proxy, the request has neither the scheme nor always the host that the provider was told."""
        return public_url(request, reverse("sso-callback"))


class Provider(OpenIDConnectProvider):
    oauth2_adapter_class = Client


registry.register(Provider)


class SsoAdapter(DefaultSocialAccountAdapter):
    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        """Settle the account or refuse. allauth then asks for the account's second factor."""
        try:
            _admit(request, sociallogin)
        except BadInput as error:
            raise ImmediateHttpResponse(_refuse(request, str(error))) from None

    def on_authentication_error(
        self, request: HttpRequest, provider: Provider, error: Any = None, exception: Any = None, **details: Any
    ) -> None:
        if error == AuthError.CANCELLED:
            raise ImmediateHttpResponse(_refuse(request, "Single sign-on was cancelled."))
        raise ImmediateHttpResponse(sso_failed(request, exception))


def sso_app() -> dict[str, Any] | None:
    """The provider's settings, if single sign-on is set up."""
    providers: dict[str, Any] = settings.SOCIALACCOUNT_PROVIDERS
    return next(iter(providers["openid_connect"]["APPS"]), None)


def sso_failed(request: HttpRequest, error: Exception | None) -> HttpResponse:
    logger.warning("Single sign-on failed: %r", error or "the provider sent an error, or the attempt was stale")
    return _refuse(request, "Single sign-on did not work. Try again, and tell an admin if it keeps failing.")


def _refuse(request: HttpRequest, reason: str) -> HttpResponse:
    messages.error(request, reason)
    return redirect("sign-in")


@transaction.atomic
def _admit(request: HttpRequest, login: SocialLogin) -> None:
    address = _verified_address(login)
    # A linked identity keeps its account, whatever address it takes later.
    is_linked = login.is_existing
    account = login.user if is_linked else _account_at(address, login) or _invited_account(address, login)
    if not account.is_active:
        raise BadInput("Your account is disabled. Ask an admin.")
    if not is_linked:
        login.connect(request, account)
        audit(account, "linked", f"single sign-on for {account}", None)


def _verified_address(login: SocialLogin) -> str:
    """As the provider spelled it. allauth's copy is in lower case, which can turn one address into another."""
    claims = login.account.extra_data["userinfo"]
    address = claims.get("email")
    # Some providers send the word in place of the boolean.
    if not (address and isinstance(address, str) and claims.get("email_verified") in (True, "true")):
        raise BadInput("Your sign-on provider has not verified your e-mail address. Verify it there, and try again.")
    return address


def _account_at(address: str, login: SocialLogin) -> Account | None:
    accounts = accounts_at(address)
    if not accounts:
        return None
    if len(accounts) > 1:
        raise BadInput(f"Several accounts have the address {address}. Ask an admin to give each its own.")
    # The provider has given the address to someone else, or someone has changed theirs to it.
    if accounts[0].socialaccount_set.filter(provider=login.account.provider).exists():
        raise BadInput(f"The account for {address} is linked to another identity. Ask an admin to unlink it.")
    return accounts[0]


def _invited_account(address: str, login: SocialLogin) -> Account:
    invitation = _invitation_for(address, login)
    account = Account(username=account_adapter().generate_unique_username([address, "colleague"]), email=address)
    account.set_unusable_password()
    invitation.accept(account)
    return account


def _invitation_for(address: str, login: SocialLogin) -> Invitation:
    """The invitation whose link they followed, or else the one to their address."""
    digest = (login.state.get("data") or {}).get("invitation")
    followed = open_invitations().filter(digest=digest).first()
    if followed and followed.email and not same_address(followed.email, address):
        raise BadInput(f"This invitation is for another address than {address}.")
    invitation = followed or next(iter(invitations_to(address)), None)
    if not invitation:
        raise BadInput(f"There is no account or invitation for {address}. Ask an admin to invite you.")
    return invitation

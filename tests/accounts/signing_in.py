"""Steps and servers that the tests of signing in share."""

import base64
import hmac
import time
from operator import attrgetter

import pytest
import requests
from allauth.mfa.recovery_codes.internal.auth import RecoveryCodes
from allauth.mfa.totp.internal.auth import TOTP
from authlib.oauth2 import OAuth2Request
from django.core.cache import cache
from django.test import Client
from oidc_provider_mock import run_server_in_thread
from oidc_provider_mock._app import OpenIDCode

from audiences.core.accounts.models import Account, Team
from lookalike.oidc import oidc_apps

PASSWORD = "a long password"
KEY = "JBSWY3DPEHPK3PXPJBSWY3DPEHPK3PXP"


def code_for(key=KEY):
    """What an authenticator app shows now, by RFC 6238."""
    digest = hmac.digest(base64.b32decode(key), int(time.time() // 30).to_bytes(8), "sha1")
    start = digest[-1] & 15
    return f"{(int.from_bytes(digest[start : start + 4]) & 0x7FFFFFFF) % 10**6:06}"


def add_second_factor(account, key=KEY):
    """Returns the recovery codes."""
    TOTP.activate(account, key)
    return RecoveryCodes.activate(account).get_unused_codes()


def sign_in(client, username="ann", password=PASSWORD, url="/sign-in/"):
    return client.post(url, {"username": username, "password": password})


def who(client):
    """The username that the site takes this client for, or None."""
    response = client.get("/password/")
    return response.context["user"].username if response.status_code == 200 else None


def provider_variables(issuer):
    return {"LOOKALIKE_OIDC_ISSUER": issuer, "LOOKALIKE_OIDC_CLIENT_ID": "site", "LOOKALIKE_OIDC_CLIENT_SECRET": "s"}


def set_claims(issuer, subject, email, verified=True):
    requests.put(f"{issuer}/users/{subject}", json={"email": email, "email_verified": verified}).raise_for_status()


def fit_provider_to_authlib(monkeypatch):
    """oidc-provider-mock 0.3.4 relies on three names that Authlib 1.10 has dropped."""
    for name in ("data", "redirect_uri"):
        monkeypatch.setattr(OAuth2Request, name, property(attrgetter(f"payload.{name}")), raising=False)

    def signing_key(grant, client):
        return grant.get_jwt_config(grant)["key"]

    def claims(grant, client):
        return {"iss": grant.get_jwt_config(grant)["iss"]}

    monkeypatch.setattr(OpenIDCode, "resolve_client_private_key", signing_key)
    monkeypatch.setattr(OpenIDCode, "get_client_claims", claims)


@pytest.fixture
def ann(db):
    cache.clear()  # Rate limits and used codes are kept there.
    return Account.objects.create_user("ann", "ann@example.com", PASSWORD, team=Team.objects.create(name="Growth"))


@pytest.fixture
def boss(db):
    client = Client()
    client.account = Account.objects.create_superuser("boss")
    client.force_login(client.account)
    return client


@pytest.fixture
def issuer(monkeypatch):
    """The address of a real OpenID provider on loopback."""
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    fit_provider_to_authlib(monkeypatch)
    with run_server_in_thread() as server:
        yield f"http://localhost:{server.server_port}"


@pytest.fixture
def sso(issuer, settings):
    """A function that goes through the provider as someone, and returns the site's last page."""
    settings.SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": oidc_apps(provider_variables(issuer))}}

    def go(client, subject, email, verified=True, **fields):
        set_claims(issuer, subject, email, verified)
        url = client.post("/sign-in/sso/", fields).context["url"]
        back = requests.post(url, {"sub": subject}, allow_redirects=False).headers["Location"]
        return client.get(back, follow=True)

    return go

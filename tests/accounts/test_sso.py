import subprocess
import sys

import pytest
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from audiences.core.accounts.invitations import Invitation
from audiences.core.accounts.models import Account
from lookalike.oidc import oidc_apps
from tests.accounts.signing_in import add_second_factor, code_for, provider_variables, who
from tests.servers import free_port


def test_a_verified_address_opens_its_account_after_the_second_factor(ann, sso, client):
    add_second_factor(ann)
    for code in (ann.authenticator_set.get(type="recovery_codes").wrap().get_unused_codes()[0], code_for()):
        assert "Enter your code" in sso(client, "a", "Ann@example.com", next="/jobs/").text
        assert who(client) is None
        assert client.post("/sign-in/code/", {"code": code}).url == "/jobs/"
        assert who(client) == "ann"
    assert Account.objects.get().has_usable_password()


def test_who_is_refused(ann, sso, client):
    Account.objects.create_user("gone", "gone@example.com", is_active=False)
    Account.objects.create_user("kim", "kim@example.com")
    for name in ("one", "two"):
        Account.objects.create_user(name, "shared@example.com")
    Invitation.objects.create(email="late@example.com", team=ann.team, expires_at=timezone.now())
    for verified in (False, "false", None):
        assert "has not verified" in sso(client, "a", "ann@example.com", verified).text
    reasons = {"x": "no account", "\N{KELVIN SIGN}im": "no account", "gone": "disabled", "shared": "Several"}
    for name, reason in {**reasons, "late": "no longer works"}.items():
        assert reason in sso(client, "a", f"{name}@example.com").text
    assert who(client) is None
    assert Account.objects.count() == 5
    assert not any(account.has_sso for account in Account.objects.all())


def test_taking_anothers_address_at_the_provider_does_not_open_their_account(ann, boss, sso, client):
    Account.objects.create_user("cy", "cy@example.com")
    sso(Client(), "a", "ann@example.com")
    sso(Client(), "c", "cy@example.com")
    assert "linked to another identity" in sso(client, "stranger", "ann@example.com").text
    sso(client, "c", "ann@example.com")
    assert who(client) == "cy"
    boss.post(reverse("unlink-sso", args=[ann.pk]))
    sso(client, "a-again", "ann@example.com")
    assert who(client) == "ann"


def test_a_new_address_or_disabling_shuts_a_linked_identity_out(ann, boss, sso):
    sso(Client(), "a", "ann@example.com")
    page = reverse("account", args=[ann.pk])
    boss.post(page, {"username": "ann", "email": "ann@example.com"})
    assert "disabled" in sso(Client(), "a", "ann@example.com").text
    boss.post(page, {"username": "ann", "email": "other@example.com", "is_active": True})
    assert "no account" in sso(Client(), "a", "ann@example.com").text


def test_an_invitation_is_accepted_by_its_address_or_its_link(ann, boss, sso, client):
    addressed = Invitation(email="cy@example.com", team=ann.team).issue(by=boss.account)
    link = Invitation(team=ann.team).issue(by=boss.account)
    assert "another address" in sso(client, "d", "dee@example.com", invitation=addressed).text
    sso(client, "c", "cy@example.com")
    assert who(client) == "cy"
    assert client.get("/two-factor/on/").status_code == 200  # With no password to confirm.
    sso(client, "d", "dee@example.com", invitation=link)
    assert who(client) == "dee"
    assert "no account" in sso(Client(), "e", "eve@example.com", invitation=link).text
    assert ann.team.accounts.count() == 3


def test_a_forged_answer_or_a_provider_that_is_down_gets_a_message(ann, sso, client, settings):
    assert "did not work" in client.get("/sign-in/sso/callback/?code=x&state=y", follow=True).text
    down = provider_variables(f"http://127.0.0.1:{free_port()}")
    settings.SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": oidc_apps(down)}}
    assert "did not work" in client.post("/sign-in/sso/", follow=True).text


def test_half_set_or_unencrypted_settings_are_refused():
    with pytest.raises(SystemExit, match="also needs LOOKALIKE_OIDC_CLIENT_ID"):
        oidc_apps({"LOOKALIKE_OIDC_ISSUER": "https://id.example.com"})
    with pytest.raises(SystemExit, match="https"):
        oidc_apps(provider_variables("http://id.example.com"))


def test_commands_do_not_load_what_only_signing_in_needs():
    code = "import django, sys; django.setup(); print({'requests', 'jwt', 'fido2', 'qrcode'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

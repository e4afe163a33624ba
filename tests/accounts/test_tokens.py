import pytest
from django.contrib.auth.hashers import make_password
from django.core.management import call_command
from django.test import Client
from django.urls import reverse

from audiences.core.accounts.models import Account
from audiences.core.accounts.tokens import Token
from audiences.core.audit import AuditEntry
from tests.api.test_api import with_token
from workers.core.errors import BadInput

OLD = "the old password"
NEW = "a new long password"


def on_the_page(people, monkeypatch):
    form = {"username": "owner", "is_active": True, "new_password": NEW}
    people.admin.post(reverse("account", args=[people.owner.account.pk]), form)


def by_the_api(people, monkeypatch):
    with_token(people.admin)[0].post(f"/api/accounts?id={people.owner.account.pk}", {"new_password": NEW})


def by_its_owner(people, monkeypatch):
    people.owner.post(reverse("password"), {"old_password": OLD, "new_password1": NEW, "new_password2": NEW})


def by_command(people, monkeypatch):
    monkeypatch.setattr("getpass.getpass", lambda prompt: NEW)
    call_command("changepassword", "owner")


@pytest.mark.parametrize(
    ("change", "who"),
    [(on_the_page, "admin"), (by_the_api, "admin"), (by_its_owner, "owner"), (by_command, "a command")],
)
def test_a_new_password_revokes_the_accounts_tokens_and_is_logged(people, monkeypatch, change, who):
    owner = people.owner.account
    owner.set_password(OLD)
    owner.save()
    people.owner.force_login(owner)
    own = with_token(people.owner)[0]
    others = with_token(people.teammate)[0]
    change(people, monkeypatch)
    assert [api.get("/api/universes").status_code for api in (own, others)] == [401, 200]
    entry = AuditEntry.objects.first()
    assert (entry.who, "new password" in entry.what, NEW in entry.what) == (who, True, False)


def test_tokens_outlive_other_changes_and_the_upgrade_of_a_hash(people, settings):
    api = with_token(people.owner)[0]
    with_token(people.admin)[0].post(f"/api/accounts?id={people.owner.account.pk}", {"email": "new@example.com"})
    weak = make_password(OLD, salt="short")
    Account.objects.filter(username="owner").update(password=weak)
    assert Account.objects.get(username="owner").check_password(OLD)
    assert Account.objects.get(username="owner").password != weak
    assert api.get("/api/universes").status_code == 200


def test_an_admin_sees_and_revokes_anyones_tokens(people):
    own = with_token(people.owner)[0]
    admins = with_token(people.admin)[0]
    revoke = reverse("revoke-token", args=[people.owner.account.tokens.get().pk])
    assert revoke in people.admin.get(reverse("account", args=[people.owner.account.pk])).text
    assert [api.get("/api/tokens").json()["count"] for api in (own, admins)] == [1, 2]
    people.admin.post(revoke)
    assert own.get("/api/universes").status_code == 401
    assert str(AuditEntry.objects.first()) == "admin revoked the token “script 0” of owner"


def test_reloading_the_page_makes_no_second_token(people):
    secrets = [people.owner.post(reverse("tokens"), {"name": "CRM"}).context["secret"] for _ in range(2)]
    assert (Token.objects.count(), secrets[1]) == (1, None)


def test_the_command_prints_a_token_and_nothing_else(people, capsys):
    call_command("token", "owner")
    api = Client(headers={"Authorization": f"Bearer {capsys.readouterr().out.removesuffix(chr(10))}"})
    assert api.get("/api/universes").json()["count"] == 1
    with pytest.raises(BadInput, match="no account “nobody”"):
        call_command("token", "nobody")
    Account.objects.update(is_active=False)
    with pytest.raises(BadInput, match="disabled"):
        call_command("token", "owner")

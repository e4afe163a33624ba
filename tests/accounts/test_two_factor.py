import pytest
from django.core.management import call_command
from django.test import Client
from django.urls import reverse

from audiences.core.accounts.models import Account
from audiences.core.accounts.tokens import issue_token
from audiences.core.audit import AuditEntry
from tests.accounts.signing_in import add_second_factor, code_for, sign_in, who


def enter(client, code):
    return client.post("/sign-in/code/", {"code": code})


def test_turning_it_on_ends_other_sessions_and_turning_it_off_is_logged(
    ann, client, django_capture_on_commit_callbacks
):
    elsewhere = Client()
    for browser in (client, elsewhere):
        sign_in(browser)
    key = client.get("/two-factor/on/").context["form"].secret
    with django_capture_on_commit_callbacks(execute=True):
        page = client.post("/two-factor/on/", {"code": code_for(key)}, follow=True)
    assert len(page.context["unused_codes"]) == 10
    assert client.get("/two-factor/codes/download/").text.split() == page.context["unused_codes"]
    assert (who(client), who(elsewhere)) == ("ann", None)
    client.post("/two-factor/off/")
    assert not ann.has_two_factor
    assert [entry.action for entry in AuditEntry.objects.filter(who="ann")] == ["turned off", "turned on"]


@pytest.mark.parametrize("url", ["/sign-in/", "/admin/login/"])
def test_a_password_alone_opens_neither_the_site_nor_the_admin(ann, client, url):
    ann.is_superuser = True
    ann.save()
    add_second_factor(ann)
    sign_in(client, url=f"{url}?next=/admin/")
    assert "Incorrect code" in enter(client, "wrong").text
    assert client.post("/sign-in/code/").status_code == 200
    assert (who(client), client.get("/admin/").status_code) == (None, 302)
    assert enter(client, code_for()).url == "/admin/"
    assert client.get("/admin/").status_code == 200
    assert client.get("/admin/mfa/authenticator/").status_code == 404


def test_a_code_of_either_kind_works_once(ann):
    recovery = add_second_factor(ann)[0]
    for code in (code_for(), recovery):
        for expected in ("ann", None):
            client = Client()
            sign_in(client)
            enter(client, code)
            assert who(client) == expected


def test_guessing_codes_is_cut_short_even_by_signing_in_again(ann, client):
    add_second_factor(ann)
    for _ in range(5):
        sign_in(client)
        enter(client, "wrong")
    assert "Too many wrong codes" in enter(client, code_for()).text


def test_an_account_disabled_between_password_and_code_stays_out(ann, client):
    add_second_factor(ann)
    sign_in(client)
    Account.objects.update(is_active=False)
    enter(client, code_for())
    assert who(client) is None


def test_an_old_session_must_sign_in_again_to_see_or_change_it(ann, client):
    add_second_factor(ann)
    client.force_login(ann)
    for url in ("/two-factor/codes/", "/two-factor/codes/download/", "/two-factor/codes/new/", "/two-factor/off/"):
        assert client.get(url).url.startswith("/sign-in/?next=")
    again = client.post("/two-factor/off/").url
    sign_in(client, url=again)
    assert enter(client, code_for()).url == "/two-factor/off/"
    assert client.get("/two-factor/off/").status_code == 200
    assert ann.has_two_factor


@pytest.mark.parametrize("way", ["page", "api", "command"])
def test_an_admin_resets_it(ann, boss, client, way):
    add_second_factor(ann)
    client.force_login(ann)
    if way == "page":
        boss.post(reverse("reset-two-factor", args=[ann.pk]))
    elif way == "api":
        token = issue_token(boss.account, "test")
        boss.delete(f"/api/accounts/{ann.pk}/two-factor", headers={"Authorization": f"Bearer {token}"})
    else:
        call_command("resettwofactor", "ann")
    assert who(client) is None
    sign_in(client)
    assert who(client) == "ann"
    assert AuditEntry.objects.get(action="reset").who == ("a command" if way == "command" else "boss")


def test_an_admin_cannot_reset_their_own(boss):
    add_second_factor(boss.account)
    boss.post(reverse("reset-two-factor", args=[boss.account.pk]))
    assert boss.account.has_two_factor

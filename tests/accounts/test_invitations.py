import re

import pytest
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from audiences.core.accounts.invitations import Invitation
from audiences.core.accounts.models import Account
from audiences.core.accounts.tokens import issue_token
from audiences.core.audit import AuditEntry
from tests.accounts.signing_in import PASSWORD, who
from tests.servers import free_port
from workers.core.errors import BadInput


def invite(boss, team, **fields):
    return boss.post(reverse("invite"), {"team": team.pk, **fields}).context["invited"].link


def join(client, link, username="new", **fields):
    return client.post(link, {"username": username, "password1": PASSWORD, "password2": PASSWORD, **fields})


def test_a_link_works_once_and_gives_only_what_the_admin_chose(ann, boss, client):
    link = invite(boss, ann.team)
    assert link.split("/")[-2] not in str([*Invitation.objects.values(), *AuditEntry.objects.values()])
    assert "taken" in join(client, link, "ANN").text
    join(client, link, email="cy@example.com", is_superuser=True)
    assert who(client) == "new"
    new = Account.objects.get(username="new")
    assert (new.team, new.email, new.is_admin) == (ann.team, "", False)
    assert join(Client(), link, "another").status_code == 404
    logged = AuditEntry.objects.filter(what__startswith="invitation").values_list("who", "action")
    assert list(logged) == [("new", "accepted"), ("boss", "created")]


def test_of_two_who_opened_a_link_only_one_joins(ann, boss):
    invite(boss, ann.team)
    first, second = Invitation.objects.get(), Invitation.objects.get()
    first.accept(Account(username="first"))
    with pytest.raises(BadInput, match="no longer works"):
        second.accept(Account(username="second"))


def test_an_expired_revoked_or_replaced_invitation_does_not_work(ann, boss, client):
    expired = invite(boss, ann.team)
    Invitation.objects.update(expires_at=timezone.now())
    revoked = invite(boss, ann.team)
    boss.post(reverse("revoke-invitation", args=[Invitation.objects.first().pk]))
    replaced = invite(boss, ann.team, email="cy@example.com")
    latest = invite(boss, ann.team, email="Cy@example.com")
    assert [client.get(link).status_code for link in (expired, revoked, replaced, latest)] == [404, 404, 404, 200]


def test_an_invitation_by_mail(ann, boss, client, settings, mailoutbox):
    settings.HAS_MAIL_SERVER = True
    settings.SITE_URL = "https://lookalike.example.com"
    invite(boss, ann.team, email="cy@example.com")
    (mail,) = mailoutbox
    assert mail.to == ["cy@example.com"]
    join(client, re.search(r"https://lookalike.example.com(\S+)", mail.body)[1])
    assert Account.objects.get(username="new").email == "cy@example.com"


def test_the_admin_is_told_when_the_mail_does_not_go(ann, boss, settings):
    settings.HAS_MAIL_SERVER = True
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", free_port()
    assert "No mail could be sent" in boss.post(reverse("invite"), {"team": ann.team_id, "email": "c@example.com"}).text


def test_no_second_account_gets_an_address(ann, boss, client):
    fields = {"team": ann.team_id, "email": "ANN@example.com", "username": "twin", "new_password": PASSWORD}
    for page in ("invite", "new-account"):
        assert "has this address already" in boss.post(reverse(page), fields).text
    link = invite(boss, ann.team, email="cy@example.com")
    Account.objects.create_user("cy", "cy@example.com")
    assert "with this e-mail address already" in join(client, link).text


def test_invitations_in_the_api(ann, boss):
    api = Client(headers={"Authorization": f"Bearer {issue_token(boss.account, 'test')}"})
    assert "Choose a team" in api.post("/api/invitations", {}, "application/json").json()["detail"]
    made = api.post("/api/invitations", {"team": ann.team_id}, "application/json").json()
    assert not made["mailed"]
    assert api.get("/api/invitations").json()["items"] == [made["invitation"]]
    assert Client().get(made["link"]).status_code == 200
    api.delete(f"/api/invitations/{made['invitation']['id']}")
    assert Client().get(made["link"]).status_code == 404

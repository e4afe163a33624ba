import re

import pytest
from django.test import Client

from audiences.core.accounts.models import Account
from audiences.core.accounts.tokens import issue_token
from audiences.core.audit import AuditEntry
from tests.accounts.signing_in import add_second_factor, sign_in, who

NEW = "another long password"


@pytest.fixture(autouse=True)
def mail_server(settings):
    settings.HAS_MAIL_SERVER = True


def ask(email="ann@example.com"):
    return Client().post("/password/forgot/", {"email": email}, follow=True)


def reset(client, mail):
    page = client.get(re.search(r"http\S+", mail.body)[0], follow=True)
    return client.post(page.request["PATH_INFO"], {"new_password1": NEW, "new_password2": NEW})


def test_a_link_works_once_revokes_tokens_and_lifts_the_lockout(ann, client, mailoutbox):
    issue_token(ann, "old")
    for _ in range(5):
        sign_in(client, password="forgotten")
    ask()
    reset(client, mailoutbox[0])
    assert not ann.tokens.exists()
    assert AuditEntry.objects.get(what__contains="new password").who == "ann"
    assert "no longer works" in reset(Client(), mailoutbox[0]).text
    sign_in(client, password=NEW)
    assert who(client) == "ann"


def test_a_reset_does_not_skip_the_second_factor(ann, client, mailoutbox):
    add_second_factor(ann)
    ask()
    reset(client, mailoutbox[0])
    assert sign_in(client, password=NEW).url == "/sign-in/code/"
    assert who(client) is None


def test_unknown_disabled_and_passwordless_accounts_get_the_same_answer_and_no_link(ann, client, mailoutbox):
    Account.objects.create_user("cy", "cy@example.com")
    ask()
    Account.objects.filter(pk=ann.pk).update(is_active=False)
    for name in ("nobody", "ann", "cy"):
        assert "a link is on its way" in ask(f"{name}@example.com").text
    (earlier,) = mailoutbox
    assert "no longer works" in reset(client, earlier).text


def test_an_inbox_cannot_be_flooded(ann, mailoutbox):
    pages = [ask() for _ in range(6)]
    assert len(mailoutbox) == 5
    assert "Too many links" in pages[-1].text


def test_without_a_mail_server_the_page_says_what_to_do(ann, settings, mailoutbox):
    settings.HAS_MAIL_SERVER = False
    assert "lookalike changepassword" in ask().text
    assert not mailoutbox

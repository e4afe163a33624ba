"""A scheduled run that does not finish: on the pages, and by e-mail through a real SMTP server."""

import re
from email import message_from_bytes, policy
from urllib.parse import urlsplit

import pytest
from aiosmtpd.controller import Controller
from django.urls import reverse
from django.utils import timezone

from audiences.core.accounts.models import Account
from audiences.core.jobs.models import Job
from audiences.expansions.models import Audience
from audiences.expansions.tasks import start_refresh
from audiences.upkeep.schedules.mail import MAX_TRIES, mail_failures
from audiences.upkeep.schedules.models import Notice
from audiences.upkeep.schedules.tasks import start_due
from tests import made_up
from tests.running import Product
from tests.schedules.test_schedule import schedule
from tests.servers import free_port


class Inbox:
    """An aiosmtpd handler that turns away the addresses in `refusing`."""

    def __init__(self):
        self.mail = []
        self.refusing = set()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refusing:
            return "451 Try again later"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.mail.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    def readers(self):
        return sorted(message["To"].split("@")[0] for message in self.mail)

    def link_for(self, name):
        (message,) = (message for message in self.mail if message["To"].startswith(f"{name}@"))
        return re.search(r"http\S+", message.get_content())[0]


@pytest.fixture
def inbox(settings):
    server = Controller(Inbox(), hostname="127.0.0.1", port=free_port(), ready_timeout=60)
    server.start()
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST = server.hostname
    settings.EMAIL_PORT = server.port
    yield server.handler
    server.stop()


@pytest.fixture
def failed(people, universe, audience, work, tmp_path):
    """An admin's scheduled load, on which the owner's audience waits."""
    for name in ("admin", "owner"):
        Account.objects.filter(username=name).update(email=f"{name}@example.com")
    Audience.objects.update(refreshes=True)
    schedule(people.admin, universe, made_up.write(tmp_path / "in", events="user_id\n"))
    start_due()
    job = work()
    assert job.status == "failed"
    return job


def try_again_later():
    Notice.objects.update(due_at=timezone.now())
    mail_failures()


def test_it_shows_on_the_universe_and_the_audience_until_it_is_put_right(people, universe, audience, failed, work):
    def says_so():
        pages = (people.owner.get(record.get_absolute_url()).text for record in (universe, audience))
        return ["The last scheduled run did not finish" in page for page in pages]

    assert says_so() == [True, True]
    for record in (universe, audience):
        assert failed.get_absolute_url() in people.admin.get(record.get_absolute_url()).text
        assert failed.get_absolute_url() not in people.owner.get(record.get_absolute_url()).text
        assert people.owner.get(record.get_absolute_url()).context["stuck"].may_open is False
    Job.objects.create(kind="load", universe=universe, status="done")
    assert says_so() == [False, True]
    start_refresh(audience, people.owner.account)
    work()
    assert says_so() == [False, False]


def test_a_failed_refresh_shows_on_its_audience_alone(people, universe, audience, work):
    Audience.objects.update(options={"countries": ["FR"]})
    start_refresh(audience, audience.account, scheduled=True)
    assert work().status == "failed"
    assert "no country column" in people.teammate.get(audience.get_absolute_url()).text
    assert "did not finish" not in people.outsider.get(universe.get_absolute_url()).text


def test_a_run_whose_owner_lost_the_right_shows_too(people, universe, audience):
    Audience.objects.update(refreshes=True)
    schedule(people.owner, universe, "")
    people.grant.update(load=False)
    start_due()
    assert "may no longer do this" in people.teammate.get(audience.get_absolute_url()).text


def test_each_reader_gets_a_link_that_opens_on_the_sites_own_port(people, failed, inbox, settings, tmp_path):
    site = Product(tmp_path / "site", installation={})
    try:
        site.start(workers=False)
    finally:
        site.stop()
    settings.HOME = site.home
    mail_failures()
    for name in ("admin", "owner"):
        link = inbox.link_for(name)
        assert link.startswith(f"{site.url}/")
        page = getattr(people, name).get(urlsplit(link).path)
        assert page.status_code == 200
        assert (failed.title if name == "admin" else "did not finish") in page.text


def test_refused_mail_is_sent_again_to_that_reader_alone(failed, inbox, settings):
    settings.SITE_URL = "https://lookalike.example.com"
    inbox.refusing.add("owner@example.com")
    mail_failures()
    inbox.refusing.clear()
    mail_failures()
    assert inbox.readers() == ["admin"]
    try_again_later()
    try_again_later()
    assert inbox.readers() == ["admin", "owner"]
    assert inbox.link_for("admin") == f"https://lookalike.example.com{failed.get_absolute_url()}"


def test_mail_outlasts_an_outage_but_not_its_readers_rights(people, failed, inbox, settings):
    port = settings.EMAIL_PORT
    settings.EMAIL_PORT = free_port()
    mail_failures()
    settings.EMAIL_PORT = port
    people.grant.update(view=False)
    try_again_later()
    assert (inbox.readers(), Notice.objects.count()) == (["admin"], 0)


@pytest.mark.parametrize("end", ["retried", "given up"])
def test_tries_come_to_an_end(people, failed, inbox, end):
    inbox.refusing.update(("admin@example.com", "owner@example.com"))
    mail_failures()
    if end == "retried":
        people.admin.post(reverse("retry-job", args=[failed.pk]))
        inbox.refusing.clear()
    else:
        Notice.objects.update(tries=MAX_TRIES - 1)
    try_again_later()
    assert (inbox.mail, Notice.objects.count()) == ([], 0)

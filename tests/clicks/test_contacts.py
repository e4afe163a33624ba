"""Naming someone by e-mail or phone neither brings back nor gives away a person who was forgotten."""

from dataclasses import replace

import polars as pl
import pytest

from audiences.clicks.models import Served
from audiences.serving import logs
from audiences.serving.models import LiveEvent
from audiences.upkeep.erasure import logged_among
from workers.privacy.erasure import erase
from workers.privacy.stages import EraseInput, Holdings
from workers.universe.directory import directory
from workers.universe.identity import Identity

OWN_PHONE = "+1 (415) 555-0104"
SHARED_PHONE = "+1 (415) 555-0105"


@pytest.fixture
def forget(shop, universe, stored, tmp_path):
    """Gives three users phones, and returns what the job does to the identity table and the logs."""
    identity = Identity.read(universe.identity.path)
    phones = {"u0004": "+14155550104", "u0005": "+14155550105", "u0006": "+14155550105"}
    people = identity.people.with_columns(phone=pl.col("user_id").replace_strict(phones, default=None))
    replace(identity, people=people).write(tmp_path / "identity")
    universe.identity = stored(tmp_path / "identity")
    universe.save()

    def forget(line):
        out = tmp_path / "erased"
        out.mkdir()
        file = tmp_path / "people.txt"
        file.write_text(line)
        erase(out, EraseInput(Holdings(universe.identity.path, []), file, logged_among(universe, [line])))
        universe.identity = stored(out / "identity")
        universe.save()
        for model in (LiveEvent, Served):
            logs.erase(model, universe, directory(universe.identity.path).forgotten)

    return forget


def send(shop, user_id, event="view", **more):
    return shop("live-events", events=[{"user_id": user_id, "item_id": "i1", "event": event, **more}])


def test_forgetting_reaches_a_phone_however_it_is_punctuated(forget, shop, people):
    people.grant.update(contacts=False)
    send(shop, OWN_PHONE)
    people.grant.update(contacts=True)
    forget("u0004")
    assert not LiveEvent.objects.exists()

    send(shop, OWN_PHONE)
    assert shop("score", user_id=OWN_PHONE, items=["i1"])["scores"]
    assert (LiveEvent.objects.count(), Served.objects.count()) == (0, 0)


def test_a_visitor_can_be_forgotten_by_the_phone_that_named_them(forget, shop):
    send(shop, "+1 (415) 555-0199")
    forget("+1 (415) 555-0199")
    assert not LiveEvent.objects.exists()


def test_a_forgotten_persons_events_do_not_pass_to_whoever_shared_their_phone(forget, shop):
    forget("u0005")
    for phone in (SHARED_PHONE, "+14155550105"):
        assert send(shop, phone)["unknown_users"] == [phone]
    assert not LiveEvent.objects.exists()


def test_the_answer_does_not_tell_a_forgotten_customer_from_a_stranger(forget, shop, people):
    forget("u0004")
    people.grant.update(contacts=False)

    def not_counted(address):
        request_id = shop("score", user_id="u0007", items=["i1"])["request_id"]
        answers = [send(shop, address, "click"), send(shop, address, "shown", request_id=request_id)]
        return [[entry["reason"] for entry in answer["not_counted"]] for answer in answers]

    assert not_counted("u0004@example.com") == not_counted("nobody@example.com") == [["no_request_id"], []]

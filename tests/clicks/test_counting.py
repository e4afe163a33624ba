"""Which live events count in an A/B test and in the next training set, and what the sender is told."""

import pytest
from django.urls import reverse

from audiences.clicks import lifecycle, request_log, serving
from audiences.clicks.models import Ranker, Served, Trial
from audiences.clicks.state import Choice
from audiences.clicks.training_log import write_logs
from audiences.clicks.trials import outcome_of
from audiences.serving.models import LiveEvent
from audiences.serving.visitors import Visitor
from workers.clicks import LOGGED
from workers.features.catalogue import Catalogue
from workers.features.live import served_impressions
from workers.features.log import CLICKED, SHOWN, live_log
from workers.universe.sensitive.policy import Policy
from workers.universe.usable import open_tables


@pytest.fixture
def trial(shop, people, universe):
    challenger = Ranker.objects.create(universe=universe, model="lr", folder=shop.ranker.folder)
    return lifecycle.start_trial(challenger, 0.2, people.owner.account)


def events(request_id, *acts, user_id="u0007"):
    return [{"user_id": user_id, "request_id": request_id, "event": name, "item_id": item} for name, item in acts]


def reasons(answer):
    return {entry["index"]: entry["reason"] for entry in answer["not_counted"]}


def totals(trial):
    result = outcome_of(trial)
    return tuple(result["champion"][name] + result["challenger"][name] for name in ("users", "shown", "clicks"))


def test_events_count_by_their_meaning_for_whoever_made_the_request(trial, shop, people, universe, tmp_path):
    items = [f"i{number}" for number in range(LOGGED + 10)]
    request_id = shop("score", user_id="anonymous-1", items=items)["request_id"]
    worst = next(item for item in items if item not in Served.objects.get().items)
    best = Served.objects.get().items[0]

    early = shop("live-events", events=events(request_id, ("Clicked", worst)))
    assert reasons(early) == {0: "no_impression"}
    assert (totals(trial), outcome_of(trial)["not_counted"]) == ((0, 0, 0), {"no_impression": 1})

    batch = [
        *events(request_id, ("shown", best), ("shown", worst), user_id="anonymous-1"),
        *events(request_id, ("click", worst), ("click", "i59"), ("view", best), ("block", best)),
        *events("no such request", ("click", best)),
        *events(None, ("click", best), ("view", best)),
    ]
    answer = shop("live-events", events=batch)
    assert reasons(answer) == {3: "item_not_in_request", 4: "not_an_outcome", 6: "unknown_request", 7: "no_request_id"}
    assert totals(trial) == (1, 2, 1)
    page = people.owner.get(reverse("rankers", args=[universe.pk])).text
    assert "1 event on a product that the request did not hold" in page

    learnt = served_impressions(write_logs(universe, tmp_path / "live").path, universe.identity.path)
    assert dict(learnt.select("item_id", "click").rows()) == {best: False, worst: True}


def test_a_request_that_is_yet_to_be_logged_is_not_called_unknown(shop, universe, monkeypatch):
    visitor = Visitor.of(universe, "u0007")
    waiting = serving.log_request(universe, visitor, Choice(shop.ranker), universe.created_at, {}, ["i1"], features=b"")
    assert reasons(shop("live-events", events=events(waiting, ("shown", "i2")))) == {0: "item_not_in_request"}

    from_another_process = events(request_log.new_request_id(), ("shown", "i1"))
    assert reasons(shop("live-events", events=from_another_process)) == {}
    monkeypatch.setattr(request_log, "LOGGED_WITHIN_SECONDS", 0)
    assert reasons(shop("live-events", events=from_another_process)) == {0: "unknown_request"}


def test_other_names_for_an_impression_and_a_click_move_features_alike(trained):
    catalogue = Catalogue.read(open_tables(trained.version, Policy()))
    blank = {"user": 1, "item_id": "i1", "time": 0, "request_id": "r", "dwell_seconds": None, "context": {}}
    names = ("impression", "shown", "click", "clicked")
    log = live_log([{**blank, "event": name} for name in names], catalogue, [], {})
    assert (log.flags & (SHOWN | CLICKED)).tolist() == [SHOWN, SHOWN, CLICKED, CLICKED]


def test_a_running_test_shows_its_shares_and_clicks_and_asks_before_it_ends(trial, shop, people, universe):
    request_id = shop("score", user_id="u0007", items=[f"i{number}" for number in range(17)])["request_id"]
    acts = [("shown", f"i{number}") for number in range(17)] + [("click", f"i{number}") for number in range(13)]
    shop("live-events", events=events(request_id, *acts))
    page = people.owner.get(reverse("rankers", args=[universe.pk])).text
    for text in ("Champion, for 80% of people", "Challenger, for 20% of people", ">13<", 'data-confirm="End the test?'):
        assert text in page

    address = reverse("end-trial", args=[universe.pk])
    assert "The test has ended" in people.owner.post(address, follow=True).text
    assert "No test is running" in people.owner.post(address, follow=True).text
    LiveEvent.objects.all().delete()
    assert totals(Trial.objects.get()) == (1, 17, 13)

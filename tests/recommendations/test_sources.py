"""Each source finds a pattern that was planted for it."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from tests import made_up, pipeline
from workers.features import Options
from workers.recommendations import answers
from workers.recommendations.interactions import Interactions
from workers.recommendations.recall import Recall, fit_sources
from workers.universe.directory import NOBODY

START = datetime(2026, 1, 1)
KINDS = 8
EACH = 15


def tables():
    """Users keep to the items of one kind, and now and then spend a day on another. Item `i` is of kind `i % KINDS`."""
    rng = np.random.default_rng(0)
    rows = []
    for user in range(400):
        spree = rng.integers(4) if user else 3
        for visit in range(4):
            kind = (user + 1 + rng.integers(KINDS - 1)) % KINDS if visit == spree else user % KINDS
            kind = 5 if (user, visit) == (0, 3) else kind
            for minute, item in enumerate(rng.choice(EACH, 5 if visit == spree else 3, replace=False) * KINDS + kind):
                rows.append((f"u{user:04}", f"i{item}", START + timedelta(days=20 * visit, minutes=minute)))
    rows += [(f"u{user:04}", "i900", START + timedelta(days=61)) for user in range(200, 300)]
    items = [(f"i{item}", f"{'abcdefgh'[item % KINDS] * 4} thing {item}") for item in [*range(KINDS * EACH), 800]]
    return {
        "events": pl.DataFrame(rows, ["user_id", "item_id", "timestamp"], orient="row"),
        "items": pl.DataFrame([*items, ("i900", "the hit")], ["item_id", "title"], orient="row"),
        "users": pl.DataFrame(
            {"user_id": [*made_up.ids(range(400)), "new"], "city": [f"c{u % KINDS}" for u in range(400)] + ["c2"]}
        ),
    }


@pytest.fixture(scope="module")
def version(tmp_path_factory):
    return pipeline.load(tmp_path_factory.mktemp("sources"), **tables())


@pytest.fixture(scope="module")
def recall(version, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    interactions = replace(Interactions.read(version, Options()), build=pipeline.build(version))
    fit_sources(folder, interactions)
    return Recall(folder, interactions, repeats=False)


@pytest.fixture(scope="module")
def brought(version, recall):
    """A function that returns the numbers of the items that a source retrieves for a user."""
    keys = dict(pipeline.identity(version).select("user_id", "key").rows())
    view = {"time": 2 * 10**12, "event": "view", "request_id": "", "dwell_seconds": None, "context": {}}

    def brought(source, user_id, count=5, live=()):
        key = keys.get(user_id, NOBODY)
        events = [{**view, "user": key, "item_id": item_id} for item_id in live]
        found = recall(recall.interactions.history_of(key, events), count=count).by_source[source]
        return np.array([made_up.number(item_id) for item_id in recall.interactions.catalogue.ids.gather(found)])

    return brought


@pytest.mark.parametrize("source", ["items", "regression", "walks", "long_term"])
def test_a_source_finds_the_rest_of_a_users_own_kind(brought, source):
    users = range(1, 60)
    assert np.mean([(brought(source, f"u{user:04}", 3) % KINDS == user % KINDS).mean() for user in users]) > 0.6


def test_short_term_follows_the_last_visit_and_long_term_does_not(brought):
    short_term = (brought("short_term", "u0000") % KINDS == 5).mean()
    long_term = (brought("long_term", "u0000") % KINDS == 5).mean()
    assert short_term > long_term + 0.3


def test_live_events_bring_their_own_kind(brought):
    assert (brought("live", "u0001", live=["i6", "i14"]) % KINDS == 6).all()


def test_attributes_reach_an_item_that_nobody_has_liked(brought):
    assert 800 in brought("attributes", "u0008", 30)
    assert 800 not in brought("items", "u0008", 200)


def test_lookalikes_speak_for_a_user_with_no_events(brought):
    assert (brought("lookalikes", "new") % KINDS == 2).mean() >= 0.8
    assert not len(brought("items", "new"))


def test_a_stranger_gets_what_is_popular_lately_unless_that_is_switched_off(brought, recall):
    assert brought("popular", "stranger")[0] == 900
    stranger = recall.interactions.history_of(NOBODY)
    assert len(recall(stranger).items) > 0
    assert len(recall(stranger, without=["popular"]).items) == 0


def test_the_approximate_index_finds_most_of_the_exact_answer_and_no_empty_row(monkeypatch):
    monkeypatch.setattr(answers, "EXACT_BELOW", 100)
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(40, 16))[rng.integers(40, size=4000)] + rng.normal(0, 0.3, (4000, 16))
    vectors[::2] = 0
    index = answers.Index(vectors)
    assert index.recall() > 0.9
    found = index.search(vectors[1:2], 4000)[0]
    rows = found[found != -1]  # -1 pads the answer.
    assert len(rows) > 100
    assert vectors[rows].any(axis=1).all()

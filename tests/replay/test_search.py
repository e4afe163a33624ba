import numpy as np
import polars as pl
import pytest

from tests import pipeline
from tests.made_up import number
from workers.history.history import History
from workers.replay.search import find_definition

DAYS = pl.col("day").n_unique()
SEEDS = {
    "spent about 500 or more": lambda shop: shop.total() >= 500,
    "spent about 200 or more in the last 90 days": lambda shop: shop.total(since=90) >= 200,
    "bought on at least 5 days": lambda shop: shop.total(DAYS) >= 5,
    "bought on at most 1 day": lambda shop: shop.total(DAYS) == 1,
    "bought on at least 3 days in the last 120 days": lambda shop: shop.total(DAYS, since=120) >= 3,
    "bought in the last 23 days": lambda shop: shop.total(DAYS, since=23) > 0,
    "bought nothing in the last 100 days": lambda shop: shop.total(DAYS, since=100) == 0,
    "bought i7 at any time": lambda shop: shop.total((pl.col("item") == 7).sum()) > 0,
    "bought i7 in the last 60 days": lambda shop: shop.total((pl.col("item") == 7).sum(), since=60) > 0,
    "bought something from c2 at any time": lambda shop: shop.total((pl.col("item") % 6 == 2).sum()) > 0,
    "bought i1 or one of 1 other item": lambda shop: shop.total(pl.col("item").is_in([1, 8]).sum()) > 0,
    "spent about 300 or more and bought nothing in the last 60 days": (
        lambda shop: (shop.total() >= 300) & (shop.total(DAYS, since=60) == 0)
    ),
}


@pytest.fixture(scope="module")
def found(regulars):
    history = History.load(regulars.history)
    users = [number(user_id) for user_id in pipeline.user_ids(regulars.version, history.keys)]

    def found(seed):
        definition = find_definition(history, seed[users], ~seed[users])
        return definition, definition and (definition.met(history) == seed[users]).mean()

    return found


@pytest.mark.parametrize("words", SEEDS)
def test_a_lists_definition_is_found(regulars, found, words):
    definition, agreement = found(SEEDS[words](regulars.shop))
    assert agreement > 0.997
    assert len(definition.conditions) == 1 + words.count(" and ")
    if " or " not in words:
        assert str(definition) == words


def test_a_list_that_was_drawn_some_days_ago_is_still_found(regulars, found):
    definition, _ = found(regulars.shop.total(until=5) >= 500)
    assert definition.is_about_money


@pytest.mark.parametrize("share", [0.01, 0.1, 0.5, 0.93])
def test_a_random_seed_or_a_taste_has_none(regulars, found, share):
    everyone = np.arange(regulars.shop.users)
    is_drawn = np.random.default_rng(0).random(len(everyone)) < share
    assert found(is_drawn)[0] is None
    assert found(is_drawn & (everyone % 6 == 0) | (everyone < 10))[0] is None or share > 0.5

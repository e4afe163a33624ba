import numpy as np
import polars as pl
import pytest

from tests import buyers, crowd
from tests.pipeline import load, user_ids
from workers.core.errors import BadInput
from workers.core.reach import RecallCurve, point_at
from workers.expansion.filters import filtered_out
from workers.expansion.stages import Filters


def test_filters_go_by_country_however_it_is_spelt_and_by_recent_events(tmp_path):
    users = "user_id,Country\na,United Kingdom\nb,GB\nc,France\nd,\n"
    version = load(
        tmp_path, users=users, events="user_id,item_id,timestamp\na,i,2026-01-01\nb,i,2026-06-01\nc,i,2026-05-20\n"
    )

    def out(countries, days):
        return "".join(sorted(set(user_ids(version, filtered_out(Filters(version, countries, days))["key"]))))

    assert out(["uk"], None) == "cd"
    assert out([], 30) == "ad"
    assert out(["GB"], 30) == "acd"
    with pytest.raises(BadInput, match="No user's country is “Narnia”"):
        out(["Narnia"], None)


def filters(built, countries=(), active_days=None):
    return {"filters": {"version": built.version, "countries": list(countries), "active_days": active_days}}


@pytest.mark.parametrize("how", ["country", "active", "exclusion", "nearly everyone"])
def test_a_filter_or_an_exclusion_never_creates_a_signal(regulars, how):
    everyone = np.arange(regulars.shop.users)
    seed = np.random.default_rng(0).choice(everyone, 2325 if how == "nearly everyone" else 250, replace=False)
    options = {
        "country": filters(regulars, ["FR"]),
        "active": filters(regulars, active_days=20),
        "exclusion": {"exclude": np.flatnonzero(regulars.shop.total((pl.col("item") % 6 < 3).sum()))},
    }
    report = buyers.expand(regulars, seed, **options.get(how, {})).report
    assert (report["verdict"], report["give_aways"]) == ("none", [])
    assert point_at(report["curve"], 0.1)["low"] < 0.1


def test_a_filter_only_takes_people_out_of_the_list(regulars):
    seed = np.arange(0, 900, 6)
    whole = buyers.expand(regulars, seed).ranked
    assert np.array_equal(buyers.expand(regulars, seed, **filters(regulars, ["FR"])).ranked, whole[whole % 5 < 2])


def test_the_estimate_is_of_the_list_that_an_exclusion_leaves(built_crowd, clean):
    """With most of the first 900 gone, the rest of them fill far less of the list."""
    result = crowd.expand(built_crowd, exclude=np.random.default_rng(0).permutation(clean.ranked[:900])[:650])
    is_wanted = result.ranked % crowd.GROUPS == 0
    point = point_at(result.report["curve"], 0.05)
    assert point["low"] <= is_wanted[: int(0.05 * len(is_wanted))].sum() / is_wanted.sum() <= point["high"]
    assert point["low"] > point_at(clean.report["curve"], 0.05)["high"]


def test_a_small_background_widens_the_interval():
    rng = np.random.default_rng(0)
    curves = [RecallCurve.of(rng.random(2000), rng.random(150)) for _ in range(200)]
    points = [point_at(recall_curve.curve(), 0.3) for recall_curve in curves]
    assert np.mean([point["low"] <= 0.3 <= point["high"] for point in points]) > 0.9
    assert sum(recall_curve.beats_chance() for recall_curve in curves) <= 1

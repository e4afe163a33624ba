import numpy as np
import polars as pl
import pytest

from workers.clicks.comparison import compare


def test_the_interval_holds_the_truth_although_users_differ_widely():
    rng = np.random.default_rng(0)
    covered = 0

    def side(lift):
        shown = rng.geometric(0.05, 400)
        clicks = rng.binomial(shown, rng.beta(0.7, 6, 400) * lift)
        return pl.DataFrame({"person": np.arange(400), "shown": shown, "clicks": clicks})

    for _ in range(400):
        found = compare(side(1), side(0.9))
        covered += found["low"] < -0.1 < found["high"]
    assert 0.92 < covered / 400 < 0.98


@pytest.mark.parametrize(("shown", "clicks"), [(10, 1), (1, 1)])
def test_users_who_all_click_alike_leave_room_for_chance(shown, clicks):
    alike = pl.DataFrame({"person": np.arange(30), "shown": shown, "clicks": clicks})
    found = compare(alike, alike)
    assert found["champion"]["high"] - found["champion"]["low"] > 0.05
    assert found["low"] < -0.05 < 0.05 < found["high"]


def test_the_same_clicks_among_a_few_more_impressions_are_no_clear_difference():
    old, new = (pl.DataFrame({"person": np.arange(30), "shown": shown, "clicks": 1}) for shown in (11, 10))
    assert compare(old, new)["verdict"] == "no clear difference"

import numpy as np
import polars as pl
import pytest

from workers.lift.groups import in_control
from workers.lift.statistics import measure_lift, smallest_lift

KEYS = pl.Series("key", np.arange(20_000), pl.UInt32)


def trial(rng, rate, lift):
    control = in_control(KEYS, int(rng.integers(2**62)), 0.2)
    converted = rng.random(len(KEYS)) < np.where(control, rate, rate * (1 + lift))
    return measure_lift(pl.DataFrame({"control": control, "converted": converted}), None)


@pytest.mark.parametrize(("rate", "lift"), [(0.01, 0.5), (0.05, 0), (0.2, 0.1)])
def test_the_interval_covers_the_true_lift_95_times_in_100(rate, lift):
    rng = np.random.default_rng(0)
    results = [trial(rng, rate, lift) for _ in range(1000)]
    assert 0.93 <= np.mean([result["low"] <= lift <= result["high"] for result in results]) <= 0.97


def test_the_smallest_lift_shows_four_times_in_five():
    rng = np.random.default_rng(1)
    lift = smallest_lift(16_000, 4000, 0.03)
    worked = [trial(rng, 0.03, lift)["verdict"] == "it worked" for _ in range(400)]
    assert np.mean(worked) == pytest.approx(0.8, abs=0.06)
    assert smallest_lift(1000, 100, 0.03) is None


def test_extra_revenue_cost_and_return_follow_from_the_two_sides():
    """Of 200 held back 20 spend 10, and of 800 exported 160 do."""
    converted = pl.Series([n < 20 or 200 <= n < 360 for n in range(1000)])
    outcomes = pl.DataFrame(
        {"control": [True] * 200 + [False] * 800, "converted": converted, "value": converted.cast(int) * 10}
    )
    result = measure_lift(outcomes, cost=400)
    names = ("lift", "extra_conversions", "extra_revenue", "cost_per_extra_conversion", "return_on_spend")
    assert [result[name] for name in names] == pytest.approx([1, 80, 800, 5, 2])
    assert (result["revenue_low"], result["revenue_high"]) == pytest.approx((800 - 400, 800 + 400), abs=1)
    assert (result["return_low"], result["return_high"]) == pytest.approx((1, 3), abs=0.01)
    assert measure_lift(outcomes[11:], cost=400) == {"verdict": "too few to tell"}

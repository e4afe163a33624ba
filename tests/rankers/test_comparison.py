import numpy as np
import polars as pl

from workers.rankers.comparison import compare


def test_the_interval_holds_the_truth_although_users_differ_widely():
    rng, covered = np.random.default_rng(0), 0

    def side(lift):
        shown = rng.geometric(0.05, 400)
        clicks = rng.binomial(shown, rng.beta(0.7, 6, 400) * lift)
        return pl.DataFrame({"person": np.arange(400), "shown": shown, "clicks": clicks})

    for _ in range(400):
        found = compare(side(1), side(0.9))
        covered += found["low"] < -0.1 < found["high"]
    assert 0.92 < covered / 400 < 0.98

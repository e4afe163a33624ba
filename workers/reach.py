"""How many held-out seed members the top of a ranking finds, and the verdict that follows."""

from statistics import NormalDist

import numpy as np

from workers.expansion.examples import Examples
from workers.manifest import Summary
from workers.matrices import Array

HEADLINES = {"1%": 0.01, "5%": 0.05, "10%": 0.1}
SHARES = [step / 1000 for step in (1, 2, 5, *range(10, 200, 5), *range(200, 1001, 20))]
# In standard errors. Folds share their training data, so chance strays further than it would in one split.
BEYOND_CHANCE = 3.3
STRONG_LIFT, STRONG_LIFT_AT_LEAST = 3.0, 2.0


def places(held_out: Array, examples: Examples) -> Array:
    """For each seed member, the share of ordinary users who would rank above them."""
    ordinary, seeds = np.sort(held_out[examples.is_background].round(9)), held_out[examples.is_seed].round(9)
    above = len(ordinary) - np.searchsorted(ordinary, seeds, "right")
    level = len(ordinary) - above - np.searchsorted(ordinary, seeds, "left")
    # A tie is broken by chance, as in the ranking itself.
    return (above + np.random.default_rng(0).random(len(seeds)) * (level + 1)) / (len(ordinary) + 1)


def reach_curve(found_at: Array) -> list[Summary]:
    """For each share of the ranking, the share of these people in it, with Wilson's 95% interval."""
    count, z = len(found_at), 1.96
    recall = np.searchsorted(np.sort(found_at), SHARES, "right") / count
    middle = (recall + z * z / (2 * count)) / (1 + z * z / count)
    margin = z * np.sqrt(recall * (1 - recall) / count + (z / (2 * count)) ** 2) / (1 + z * z / count)
    points = np.column_stack([SHARES, recall, middle - margin, middle + margin]).clip(0, 1).round(4)
    return [dict(zip(("share", "recall", "low", "high"), point, strict=True)) for point in points.tolist()]


def point_at(curve: list[Summary], share: float) -> Summary:
    return min(curve, key=lambda point: abs(point["share"] - share))


def beats_chance(found_at: Array) -> bool:
    deviations = list(map(NormalDist().inv_cdf, found_at.clip(1e-4, 1 - 1e-4).tolist()))
    return bool(-np.mean(deviations) * np.sqrt(len(found_at)) > BEYOND_CHANCE)


def judge(found_at: Array, curve: list[Summary]) -> str:
    if not beats_chance(found_at):
        return "none"
    top = point_at(curve, 0.1)
    return "strong" if top["recall"] >= 0.1 * STRONG_LIFT and top["low"] >= 0.1 * STRONG_LIFT_AT_LEAST else "weak"

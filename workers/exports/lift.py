"""A random control group, and what a campaign added over it."""

import math

import numpy as np
import polars as pl

from workers.manifest import Summary

Z, Z_POWER = 1.96, 0.84
MIN_CONVERSIONS = 10


def in_control(keys: pl.Series, salt: int, share: float) -> pl.Series:
    """By a hash of the key (splitmix64), so that a person's side never changes, whoever else is exported."""
    mixed = keys.to_numpy().astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(salt)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return pl.Series("control", mixed / 2.0**64 < share)


def smallest_lift(treated: int, control: int, rate: float) -> float | None:
    """The relative lift that would show four times in five, or None where too few would convert to tell."""
    if min(treated, control) * rate < MIN_CONVERSIONS:
        return None
    lift = 0.0
    for _ in range(20):
        raised = min(1.0, rate * (1 + lift))
        lift = math.expm1((Z + Z_POWER) * math.sqrt((1 - raised) / (raised * treated) + (1 - rate) / (rate * control)))
    return lift


def measure_lift(members: pl.DataFrame, converted: pl.DataFrame, cost: float | None) -> Summary:
    """`members` has `key` and `control`; `converted` has `key`, and `value` if revenue is known."""
    joined = members.join(converted.with_columns(converted=True), on="key", how="left")
    sides = [joined.filter(pl.col("control") == is_control) for is_control in (False, True)]
    (treated, control), (won, baseline) = [s.height for s in sides], [s["converted"].count() for s in sides]
    if min(won, baseline) < MIN_CONVERSIONS:
        return {"verdict": "too few to tell"}
    ratio = (won / treated) / (baseline / control)
    # Katz's interval for a ratio of two rates.
    margin = Z * math.sqrt(1 / won - 1 / treated + 1 / baseline - 1 / control)
    low, high, extra = ratio * math.exp(-margin) - 1, ratio * math.exp(margin) - 1, won - baseline * treated / control
    revenue = dict.fromkeys(("extra_revenue", "revenue_low", "revenue_high"))
    if "value" in joined.columns:
        spent, anyway = (side["value"].fill_null(0).to_numpy() for side in sides)
        error = Z * math.sqrt(spent.var() / treated + anyway.var() / control)
        figures = [float(treated * (spent.mean() - anyway.mean() + off)) for off in (0, -error, error)]
        revenue = dict(zip(revenue, figures, strict=True))
    return {
        "verdict": "it worked" if low > 0 else "it did harm" if high < 0 else "no clear effect",
        "treated": {"people": treated, "converted": won, "rate": won / treated},
        "control": {"people": control, "converted": baseline, "rate": baseline / control},
        "lift": ratio - 1,
        "low": low,
        "high": high,
        "extra_conversions": extra,
        **revenue,
        "cost_per_extra_conversion": cost / extra if cost and extra > 0 else None,
    }

"""Two rankers' click rates. Users are what was drawn at random, so intervals count users and not impressions."""

import math

import polars as pl

from workers.core.manifest import Summary
from workers.lift.statistics import MIN_CONVERSIONS, Z

MIN_USERS = 30


def _binomial_error(clicks: int, shown: int) -> float:
    """Agresti and Coull's standard error, which is above zero even where everything was clicked."""
    adjusted_shown = shown + Z**2
    adjusted_rate = (clicks + Z**2 / 2) / adjusted_shown
    return math.sqrt(adjusted_rate * (1 - adjusted_rate) / adjusted_shown)


def _rate(requests: pl.DataFrame) -> Summary:
    """One ranker's counts and, if they are large enough, its click rate with a confidence interval."""
    users = requests.group_by("person").agg(pl.sum("shown"), pl.min_horizontal("clicks", "shown").sum())
    shown = users["shown"].to_numpy()
    clicks = users["clicks"].to_numpy()
    counts = {"users": users.height, "shown": int(shown.sum()), "clicks": int(clicks.sum())}
    if users.height < MIN_USERS or clicks.sum() < MIN_CONVERSIONS:
        return counts
    rate = float(clicks.sum() / shown.sum())
    # The delta method for a ratio of sums.
    between_users = float((clicks - rate * shown).std(ddof=1) * math.sqrt(users.height) / shown.sum())
    # Users who happen to click alike would otherwise leave no room for chance.
    error = max(between_users, _binomial_error(int(clicks.sum()), int(shown.sum())))
    return {**counts, "rate": rate, "error": error, "low": max(0, rate - Z * error), "high": min(1, rate + Z * error)}


def compare(champion: pl.DataFrame, challenger: pl.DataFrame) -> Summary:
    """Compare two rankers' click rates. Each table has a row per request: `person`, `shown` and `clicks`."""
    old = _rate(champion)
    new = _rate(challenger)
    sides = {"champion": old, "challenger": new}
    if "rate" not in old or "rate" not in new:
        return {**sides, "verdict": "too few to tell"}
    ratio = new["rate"] / old["rate"]
    margin = Z * math.hypot(old["error"] / old["rate"], new["error"] / new["rate"])
    low = ratio * math.exp(-margin) - 1
    high = ratio * math.exp(margin) - 1
    return {**sides, "verdict": _verdict(low, high), "lift": ratio - 1, "low": low, "high": high}


def _verdict(low: float, high: float) -> str:
    """In words, from the interval of the challenger's lift."""
    if low > 0:
        return "the challenger is better"
    if high < 0:
        return "the challenger is worse"
    return "no clear difference"

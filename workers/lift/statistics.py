"""What a campaign added over its control group, and how sure that is."""

import math
from datetime import date

import polars as pl

from workers.core.manifest import Summary
from workers.reading.limits import MIN_GROUP

# The normal quantiles for a two-sided 95% interval, and for 80% power.
Z = 1.96
Z_POWER = 0.84
# No rate is shown for a side with fewer conversions, since it could give away what one person did.
MIN_CONVERSIONS = MIN_GROUP
FIXED_POINT_STEPS = 20
WORKED = "it worked"
HARMED = "it did harm"
UNCLEAR = "no clear effect"
TOO_FEW = "too few to tell"
NO_VERDICT = "no verdict"
# Why there is no verdict.
BEFORE_THE_TEST = "before the test"
NOT_ENDED = "not ended"
EVENTS_BEHIND = "events behind"


def smallest_lift(treated: int, control: int, rate: float) -> float | None:
    """The minimum detectable relative lift at 80% power, or None where too few would convert to tell.

    `treated` and `control` are the sizes of the two sides, and `rate` is the expected conversion rate with no campaign.
    """
    if min(treated, control) * rate < MIN_CONVERSIONS:
        return None
    lift = 0.0
    # The variance depends on the lift, so the two are solved together by iteration.
    for _ in range(FIXED_POINT_STEPS):
        treated_rate = min(1.0, rate * (1 + lift))
        variance = (1 - treated_rate) / (treated_rate * treated) + (1 - rate) / (rate * control)
        lift = math.expm1((Z + Z_POWER) * math.sqrt(variance))
    return lift


def conversion_rates(outcomes: pl.DataFrame) -> Summary:
    """The size, conversions and rate of each side, or nothing if too few converted on either.

    `outcomes` has a row for each person: `control`, `converted`, and `value` if revenue is known.
    """
    rates = {}
    for name, is_control in (("treated", False), ("control", True)):
        converted = outcomes.filter(control=is_control)["converted"]
        count = int(converted.sum())
        if count < MIN_CONVERSIONS:
            return {}
        rates[name] = {"people": len(converted), "converted": count, "rate": count / len(converted)}
    return rates


def measure_lift(outcomes: pl.DataFrame, cost: float | None) -> Summary:
    """The verdict, the relative lift with its 95% interval, and the extra conversions and revenue."""
    rates = conversion_rates(outcomes)
    if not rates:
        return {"verdict": TOO_FEW}
    treated = rates["treated"]
    control = rates["control"]
    ratio = treated["rate"] / control["rate"]
    # Katz's interval for a ratio of two rates.
    margin = Z * math.sqrt(sum(1 / side["converted"] - 1 / side["people"] for side in (treated, control)))
    low = ratio * math.exp(-margin) - 1
    high = ratio * math.exp(margin) - 1
    extra = treated["converted"] - control["rate"] * treated["people"]
    return {
        "verdict": _verdict(low, high),
        **rates,
        "lift": ratio - 1,
        "low": low,
        "high": high,
        "extra_conversions": extra,
        "cost_per_extra_conversion": cost / extra if cost and extra > 0 else None,
        **_money(outcomes, cost),
    }


def _verdict(low: float, high: float) -> str:
    if low > 0:
        return WORKED
    if high < 0:
        return HARMED
    return UNCLEAR


def _money(outcomes: pl.DataFrame, cost: float | None) -> Summary:
    """The extra revenue and the return on spend, each with its 95% interval. What is not known is None."""
    revenues = ("extra_revenue", "revenue_low", "revenue_high")
    returns = ("return_on_spend", "return_low", "return_high")
    figures: Summary = dict.fromkeys((*revenues, *returns))
    if "value" not in outcomes.columns:
        return figures
    treated = outcomes.filter(control=False)["value"].fill_null(0).to_numpy()
    control = outcomes.filter(control=True)["value"].fill_null(0).to_numpy()
    extra = float(len(treated) * (treated.mean() - control.mean()))
    margin = len(treated) * Z * math.sqrt(treated.var() / len(treated) + control.var() / len(control))
    amounts = (extra, extra - margin, extra + margin)
    figures.update(zip(revenues, amounts, strict=True))
    if cost:
        figures.update(zip(returns, (amount / cost for amount in amounts), strict=True))
    return figures


def conversion_curve(outcomes: pl.DataFrame, first: date, last: date) -> list[Summary]:
    """The share of each side who had converted by each day, from when both sides have `MIN_CONVERSIONS`.

    In `outcomes`, `day` is when the person converted, or null.
    """
    days = pl.date_range(first, last, eager=True).to_frame("day")
    enough = []
    for name, is_control in (("treated", False), ("control", True)):
        side = outcomes.filter(control=is_control)
        counts = side["day"].drop_nulls().sort().search_sorted(days["day"], side="right")
        enough.append(counts >= MIN_CONVERSIONS)
        days = days.with_columns((counts / max(1, side.height)).alias(name))
    return days.filter(*enough).with_columns(pl.col("day").cast(pl.String)).to_dicts()

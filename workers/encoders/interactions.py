"""Events and the outcomes of impressions as one weighted log, for the behaviour and activity encoders."""

import polars as pl

from workers.encoders.block import Tables
from workers.reading.events import event_weight
from workers.universe.period import LOGS, period_of
from workers.universe.settings import Settings

OUTCOMES = ("click", "like", "complete", "convert", "skip")
# However old an event is, it keeps this share of its weight.
MIN_DECAY = 0.01
# Each of these columns multiplies an event's weight by (amount / median) ** AMOUNT_POWER, within AMOUNT_LIMITS.
AMOUNTS = ("value", "dwell_seconds")
AMOUNT_POWER = 0.25
AMOUNT_LIMITS = (0.5, 2)


def weighted_events(tables: Tables, settings: Settings) -> pl.DataFrame:
    """The log, with each row's `age` in days and its `weight`, which is negative for a return or a skip."""
    events = _combined_log(tables)
    events = events.with_columns(event_weight(events.columns, settings.event_weights))
    events = events.filter(pl.col("weight") != 0)
    events = events.with_columns(age=_age_in_days(tables))

    decay = 0.5 ** (pl.col("age") / settings.half_life_days)
    weight = pl.col("weight") * decay.clip(lower_bound=MIN_DECAY)
    for column in AMOUNTS:
        if column in events.columns:
            weight *= _amount_factor(column)
    return events.with_columns(weight=weight)


def _combined_log(tables: Tables) -> pl.DataFrame:
    """The events, and one more for each outcome of an impression, such as a click."""
    logs = []
    if "events" in tables:
        logs.append(tables["events"].collect())
    if "impressions" in tables:
        impressions = tables["impressions"].collect()
        for outcome in OUTCOMES:
            if outcome in impressions.columns:
                happened = impressions.filter(outcome)
                logs.append(happened.select("user_id", "item_id", "timestamp", event=pl.lit(outcome)))
    return pl.concat(logs, how="diagonal")


def _age_in_days(tables: Tables) -> pl.Expr:
    """Days from an event to the end of the logs. An event without a usable time gets the median age."""
    period = period_of(tables[name] for name in LOGS if name in tables)
    if not period:
        return pl.lit(0.0)
    age = pl.when(period.holds()).then(period.days_back().cast(pl.Float64))
    return age.fill_null(age.median()).fill_null(0.0)


def _amount_factor(column: str) -> pl.Expr:
    amount = pl.col(column).abs()
    relative = (amount / amount.median()).fill_nan(None)
    return relative.pow(AMOUNT_POWER).clip(*AMOUNT_LIMITS).fill_null(1.0)

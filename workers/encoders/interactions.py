"""What users did to items, as one log."""

import polars as pl

from workers.encoders.block import Tables
from workers.reading.events import event_weight
from workers.universe.period import LOGS, period_of
from workers.universe.settings import Settings

OUTCOMES = ("click", "like", "complete", "convert", "skip")


def weighted_events(tables: Tables, settings: Settings) -> pl.DataFrame:
    """Events and the outcomes of impressions, each with a signed `weight` and an `age` in days."""
    logs = [tables["events"].collect()] if "events" in tables else []
    if "impressions" in tables:
        shown = tables["impressions"].collect()
        outcomes = [name for name in OUTCOMES if name in shown.columns]
        logs += [shown.filter(name).select("user_id", "item_id", "timestamp", event=pl.lit(name)) for name in outcomes]
    events = pl.concat(logs, how="diagonal")
    events = events.with_columns(event_weight(events.columns, settings.event_weights)).filter(pl.col("weight") != 0)
    age = pl.lit(0.0)
    if period := period_of(tables[name] for name in LOGS if name in tables):
        age = pl.when(period.holds()).then(period.days_back().cast(pl.Float64))
        age = age.fill_null(age.median()).fill_null(0.0)
    weight = pl.col("weight") * (0.5 ** (pl.col("age") / settings.half_life_days)).clip(0.01)
    for amount in {"value", "dwell_seconds"} & set(events.columns):
        size = pl.col(amount).abs()
        weight *= (size / size.median()).fill_nan(None).pow(0.25).clip(0.5, 2).fill_null(1.0)
    return events.with_columns(age=age).with_columns(weight=weight)

"""Activity: how much each user does and how lately, encoded as a profile of its own."""

import polars as pl

from workers.encoders.block import Block, Tables
from workers.encoders.interactions import weighted_events
from workers.encoders.profile import profile_inputs, profile_vectors
from workers.settings import Settings

# A handful of counts that mostly move together.
WEIGHT = 0.25


def encode(tables: Tables, settings: Settings) -> Block | None:
    events, liked = weighted_events(tables, settings), pl.col("weight") > 0
    measures = {
        "events": liked.sum(),
        "items": pl.col("item_id").filter(liked).n_unique(),
        "returns and skips": (~liked).sum(),
        "active days": pl.col("age").n_unique(),
        "days since last event": pl.min("age"),
        "days since first event": pl.max("age"),
    }
    if "value" in events.columns:
        measures["total value"] = pl.col("value").filter(liked).sum().round(2)
    users = events.group_by("user_id").agg(**measures).sort("user_id")
    varied = [column.cast(pl.Float64) for column in users.drop("user_id") if column.n_unique() > 1]
    if not varied:
        return None
    inputs = profile_inputs(users.select("user_id", *varied))
    return Block(users["user_id"].to_numpy(), {"counts": profile_vectors(inputs)}, inputs, weight=WEIGHT)

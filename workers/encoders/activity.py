"""Activity: how much each user does and how lately, encoded as a profile of its own."""

import numpy as np
import polars as pl
import scipy.sparse as sp

from workers.core.matrices import Array
from workers.encoders.block import Block, Inputs, Tables, bag, input_names
from workers.encoders.interactions import weighted_events
from workers.encoders.profile import MIN_HOLDERS, profile_inputs, profile_vectors
from workers.reading.events import purchase_sign
from workers.universe.settings import Settings

# A handful of counts that mostly move together.
WEIGHT = 0.25
MAX_KINDS = 200


def encode(tables: Tables, settings: Settings) -> Block | None:
    events = weighted_events(tables, settings)
    liked = pl.col("weight") > 0
    measures = {
        "events": liked.sum(),
        "items": pl.col("item_id").filter(liked).drop_nulls().n_unique(),
        "returns and skips": (~liked).sum(),
        "active days": pl.col("age").n_unique(),
        "days since last event": pl.min("age"),
        "days since first event": pl.max("age"),
    }
    if "value" in events.columns:
        # Net of refunds, as spend is everywhere else. Where nothing is bought, the values of what was liked.
        sign = purchase_sign(events.columns)
        sells = events.select(sign.is_not_null().any()).item()
        value = sign * pl.col("value").abs() if sells else pl.col("value").filter(liked)
        measures["total value"] = value.sum().round(2)
    users = events.group_by("user_id").agg(**measures).sort("user_id")
    varied = [column.cast(pl.Float64) for column in users.drop("user_id") if column.n_unique() > 1]
    if not varied:
        return None
    inputs = profile_inputs(users.select("user_id", *varied))
    keys = users["user_id"].to_numpy()
    return Block(keys, {"counts": profile_vectors(inputs)}, _with_kinds(inputs, events, keys), weight=WEIGHT)


def _with_kinds(inputs: Inputs, events: pl.DataFrame, keys: Array) -> Inputs:
    """Which kinds of event each user has had. One that only a seed has, such as an invoice, gives it away."""
    if "event" not in events.columns or events["event"].n_unique() < 2:
        return inputs
    had = events.select("user_id", "event").drop_nulls().unique()
    counts = had["event"].value_counts().sort("count", "event", descending=[True, False])
    common = counts.filter(pl.col("count").is_between(MIN_HOLDERS, len(keys) - 1))["event"].head(MAX_KINDS)
    had = had.filter(pl.col("event").is_in(common.implode()))
    if had.is_empty():
        return inputs
    matrix, kinds = bag(np.searchsorted(keys, had["user_id"].to_numpy()), had["event"], 1, len(keys))
    names = pl.concat([inputs.names, input_names("event", kinds, kinds)])
    return Inputs(sp.hstack([inputs.matrix, matrix], format="csr"), names)

"""What the API has logged, as a job hands it over: a folder with `events.parquet` and, to train on, `served.parquet`.

Both name a `person` by a keyed hash of their id, so that someone who is not a user yet has a history too.
"""

import json
from pathlib import Path

import numpy as np
import polars as pl

from workers.core.matrices import Array
from workers.features.log import Live
from workers.universe.identity import Identity
from workers.universe.meanings import MEANINGS, OUTCOMES

TEXT = pl.String()
MOMENT = pl.Datetime("us")
EVENTS = pl.Schema(
    {
        "person": TEXT,
        "item_id": TEXT,
        "at": MOMENT,
        "event": TEXT,
        "request_id": TEXT,
        "dwell_seconds": pl.Float64(),
        "context": TEXT,
    }
)
# A row for each item of a request that has any event. `features` are float32, in the order of `names`.
SERVED = pl.Schema(
    {
        "person": TEXT,
        "item_id": TEXT,
        "at": MOMENT,
        "request_id": TEXT,
        "context": TEXT,
        "names": TEXT,
        "features": pl.Binary(),
    }
)


def _with_keys(live: Path, name: str, identity: Path) -> pl.DataFrame:
    """A live log, with each person's key as `user_id`. Those who are not users get spare keys, for this job only."""
    rows = pl.read_parquet(live / f"{name}.parquet")
    # People come from every log, so that someone gets the same spare key in each.
    logs = (pl.read_parquet(log, columns=["person"], glob=False) for log in live.glob("*.parquet"))
    people = pl.concat(logs)["person"].unique().sort()
    if rows.is_empty():
        return rows.with_columns(user_id=pl.lit(None, pl.UInt32))
    known = Identity.read(identity)
    user_keys = known.people.select("key", person=known.hashes(known.people["user_id"]).bin.encode("hex"))
    spare_keys = people.to_frame().with_row_index("spare", known.next_key + 1)
    keys = spare_keys.join(user_keys, on="person", how="left")
    return rows.join(keys.select("person", user_id=pl.coalesce("key", "spare")), on="person", maintain_order="left")


def read_live(live: Path, identity: Path) -> list[Live]:
    """The logged events, each with its person's key as `user` and its `time` in milliseconds."""
    events = _with_keys(live, "events", identity).with_columns(user="user_id", time=pl.col("at").dt.epoch("ms"))
    return [{**event, "context": json.loads(event["context"])} for event in events.to_dicts()]  # type: ignore[typeddict-item]


def served_impressions(live: Path, identity: Path, loaded: pl.DataFrame | None = None) -> pl.DataFrame:
    """What was served, with its outcomes, as an impressions table. Rows that are in `loaded` too are left out."""
    events = pl.read_parquet(live / "events.parquet")
    # Not by person, since a visitor may sign in between a request and its click.
    pair = ["request_id", "item_id"]
    meaning = pl.col("event").replace(MEANINGS)
    # A request that reports clicks and no impressions would look as if everything was clicked.
    reported = events.filter((meaning == "impression").any().over("request_id"))
    outcomes = reported.group_by(pair).agg((meaning == name).any().alias(name) for name in OUTCOMES)
    shown = _with_keys(live, "served", identity).join(outcomes, on=pair).rename({"at": "timestamp"})
    shown = shown.with_columns(_context_columns(shown["context"], loaded))
    if loaded is not None and shown.height:
        shown = _without_loaded(shown, loaded)
    return shown.drop("person", "context")


def _context_columns(texts: pl.Series, loaded: pl.DataFrame | None) -> list[pl.Series]:
    """A column for each name in these JSON contexts. It is text, unless the loaded table has it as a number."""
    contexts = [json.loads(text) for text in texts]
    columns = []
    for name in sorted({name for context in contexts for name in context}):
        values = [context.get(name) for context in contexts]
        column = pl.Series(name, [None if value is None else str(value) for value in values], TEXT)
        if loaded is not None and name in loaded.columns and loaded[name].dtype.is_numeric():
            column = column.cast(loaded[name].dtype, strict=False)
        columns.append(column)
    return columns


def _without_loaded(shown: pl.DataFrame, loaded: pl.DataFrame) -> pl.DataFrame:
    """Drop each row for which a loaded one has the same user and item, within a minute."""
    others = loaded.select("user_id", "item_id", "timestamp", is_loaded=True).sort("timestamp")
    matched = shown.sort("timestamp").join_asof(
        others, on="timestamp", by=["user_id", "item_id"], strategy="nearest", tolerance="1m", check_sortedness=False
    )
    return matched.filter(pl.col("is_loaded").is_null()).drop("is_loaded")


def unpack_features(rows: pl.Series) -> Array:
    """The `features` column of `SERVED`, as a (rows, features) matrix."""
    return np.frombuffer(b"".join(rows), np.float32).reshape(len(rows), -1)

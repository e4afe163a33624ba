"""The stage that turns a version's impressions, and what was served since, into a training set."""

import json
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from workers.core import progress
from workers.core.array_files import load_array
from workers.core.errors import BadInput
from workers.core.manifest import read_manifest
from workers.core.matrices import Array, spaced
from workers.features import DAY, HOUR
from workers.features.featurise import ITEM_VECTORS, LEARNT, USER_VECTORS, Featuriser, Queries
from workers.features.history import History
from workers.features.item_vectors import item_vectors
from workers.features.live import read_live, served_impressions, unpack_features
from workers.features.log import OUTCOMES
from workers.features.schema import ITEM_FIELDS, Features, Schema
from workers.features.stages import (
    CHECK_LOG,
    MAKE_TRAINING_SET,
    CheckLogResult,
    LogInput,
    TrainingSetInput,
    TrainingSetResult,
)
from workers.universe.sensitive.policy import Policy
from workers.universe.sensitive.withholding import withheld_items
from workers.universe.usable import Tables, open_tables

MAX_ROWS = 2_000_000
MIN_ROWS = 200
MIN_CLICKS = 20
MAX_CONTEXTS = 8
MAX_VOCABULARY = 200_000
MIN_COUNT = 5
# By time: models learn from the first part, stop and blend by the second, and are judged on the third.
SPLITS = (0.8, 0.9)
# Vectors are learnt from what came before the first impression, or else from this share of the log.
WARM_UP = 0.3
USER_WIDTH = 24
FROZEN = "frozen."


@dataclass
class TrainingSet:
    """In order of time. Rows from `tune` on choose between models, and rows from `test` on judge them."""

    schema: Schema
    features: Features
    # The rows from `test` on again, all as at the first one's moment. Otherwise a user's click would raise the scores
    # of their later passes, and a ranker would seem to order that user's items worse than it does.
    frozen: Features
    labels: Array  # (rows, tasks)
    users: Array
    # Clicked, or shown above its request's last click and so surely seen.
    seen: Array
    tune: int
    test: int

    @classmethod
    def load(cls, folder: Path) -> "TrainingSet":
        arrays = {name: load_array(folder, name) for name in ("labels", "users", "seen")}
        features = Features.load(folder)
        frozen = Features.load(folder, FROZEN)
        summary = read_manifest(folder)
        return cls(Schema.load(folder), features, frozen, **arrays, tune=summary["tune"], test=summary["test"])

    def held_out(self) -> Features:
        """The rows from `tune` on, and then the frozen ones."""
        return Features.stacked([self.features[self.tune :], self.frozen])


@CHECK_LOG.implement
def check_log(out: Path, given: LogInput) -> CheckLogResult:
    """A light stage that refuses a log early, and says until when vectors may learn."""
    policy = given.options.policy
    tables = open_tables(given.version, policy)
    shown = _impressions(tables, withheld_items(given.version, policy), given.identity, given.live.path)
    times = [
        shown["timestamp"],
        *([tables["events"].select("timestamp").collect().to_series()] if "events" in tables else []),
    ]
    first, middle = shown["timestamp"].gather([0, shown.height // 2])
    until = pl.select(pl.lit(pl.concat(times)).quantile(WARM_UP, "lower").clip(first, middle)).item()
    return {"vectors_until": until.replace(minute=0, second=0, microsecond=0).isoformat()}


def _impressions(tables: Tables, withheld_ids: pl.Series, identity: Path, live: Path) -> pl.DataFrame:
    loaded = [tables["impressions"].collect()] if "impressions" in tables else []
    served = served_impressions(live, identity, *loaded)
    served = served.filter(~pl.col("item_id").is_in(withheld_ids.implode()))
    # An outcome that the loaded rows do not record would pass for one that never happened there.
    served = served.drop(name for name in OUTCOMES if loaded and name not in loaded[0].columns)
    shown = pl.concat([*loaded, served], how="diagonal_relaxed")
    if shown.is_empty():
        raise BadInput("A ranker learns from an impressions table: user_id, item_id, timestamp and click. Load one.")
    shown = shown.sort("timestamp", maintain_order=True).tail(MAX_ROWS)
    clicks = shown["click"].sum()
    first = shown["timestamp"][0]
    last = shown["timestamp"][-1]
    if not clicks or clicks == shown.height:
        lacking = "no clicks" if not clicks else "only clicks"
        raise BadInput(
            f"The impressions have {lacking}. A ranker needs both what was clicked and what was passed over."
        )
    if (last - first).total_seconds() * 1000 <= DAY:
        raise BadInput(
            f"The impressions cover one day or less ({first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M}). "
            "A ranker is judged on later data than it learns from, so load at least two days."
        )
    parts = np.split(shown["click"].to_numpy(), _splits(shown))
    if shown.height < MIN_ROWS or clicks < MIN_CLICKS or any(part.all() or not part.any() for part in parts):
        raise BadInput(
            f"{shown.height:,} impressions with {clicks:,} clicks are too few. A ranker needs {MIN_ROWS} with "
            f"{MIN_CLICKS} clicks, and both clicks and passes in each of the last two tenths."
        )
    return shown


def _splits(shown: pl.DataFrame) -> list[int]:
    """Never through one moment, whose rows may be one request."""
    times = shown["timestamp"].to_numpy()
    return [int(np.searchsorted(times, times[int(share * len(times))])) for share in SPLITS]


@MAKE_TRAINING_SET.implement
def make_training_set(out: Path, given: TrainingSetInput) -> TrainingSetResult:
    chosen = given.log.options
    shown = _impressions(
        open_tables(given.log.version, chosen.policy),
        withheld_items(given.log.version, chosen.policy),
        given.log.identity,
        given.log.live.path,
    )
    schema = _schema(
        shown, asdict(chosen), int(datetime.fromisoformat(given.vectors_until).replace(tzinfo=UTC).timestamp() * 1000)
    )
    history = History(given.log.version, chosen, schema.contexts)
    vectors = item_vectors(
        history.log[history.log.time < schema.vectors_from], history.catalogue, chosen.session_gap_hours * HOUR
    )
    pl.DataFrame({"item_id": history.catalogue.ids, "vector": vectors})[1:].write_parquet(out / ITEM_VECTORS)
    if given.build:
        whitened = load_array(given.build, "whitened")[:, :USER_WIDTH].copy()
        pl.DataFrame({"key": load_array(given.build, "keys"), "vector": whitened}).write_parquet(out / USER_VECTORS)
    progress.report(0.4)

    featuriser = Featuriser(given.log.version, schema, history).use_vectors(out)
    (tune, test) = _splits(shown)
    users = shown["user_id"].cast(pl.Int64).to_numpy()
    context = shown.select("^context_.*$").to_dict(as_series=False)
    queries = featuriser.queries(users, shown["item_id"], shown["timestamp"].dt.epoch("ms").to_numpy(), context)
    schema.vocabularies = _vocabularies(featuriser, queries[:tune])
    features = featuriser(
        queries, past := history.past(history.with_live(read_live(given.log.live.path, given.log.identity)))
    )
    as_served = _as_served(features.dense, featuriser.names, shown)
    kept = _informative(features.dense[:tune])
    schema.dense = [featuriser.names[place] for place in kept]
    replace(features, dense=features.dense.take(kept, axis=1)).save(out)
    featuriser(replace(queries, time=np.full(shown.height, queries.time[test]))[test:], past).save(out, FROZEN)
    schema.save(out)
    labels = shown.select(pl.col(schema.tasks).fill_null(False)).to_numpy(order="c").astype(np.float32)
    for name, array in {"labels": labels, "users": users, "items": queries.item, "seen": _seen(shown)}.items():
        np.save(out / f"{name}.npy", array)
    days = {
        name: f"{shown['timestamp'][row]:%Y-%m-%d %H:%M}"
        for name, row in {"from": 0, "test_from": test, "to": -1}.items()
    }
    ordered = "request_id" in shown.columns and "position" in shown.columns
    return {
        "rows": shown.height,
        "as_served": as_served,
        "tune": tune,
        "test": test,
        "has_positions": ordered,
        "from": days["from"],
        "test_from": days["test_from"],
        "to": days["to"],
    }


def _schema(shown: pl.DataFrame, options: dict[str, Any], vectors_from: int) -> Schema:
    # Served requests bring columns that the loaded table lacks.
    withheld = Policy.of(options).withheld("column", shown.columns)
    contexts = [c for c in shown.select("^context_.*$") if not c.dtype.is_temporal() and c.name not in withheld]
    numbers = [column.name for column in contexts if column.dtype.is_numeric() and column.n_unique() > 32]
    categories = sorted((column for column in contexts if column.name not in numbers), key=pl.Series.n_unique)
    tasks = [name for name in OUTCOMES if name in shown.columns and shown[name].sum() >= MIN_CLICKS]
    return Schema(options, [c.name for c in categories[:MAX_CONTEXTS]], numbers, tasks=tasks, vectors_from=vectors_from)


def _vocabularies(featuriser: Featuriser, queries: Queries) -> dict[str, list[Any]]:
    items, users = featuriser.columns()
    values = {name: column.gather(queries.item) for name, column in items.items()}
    values |= {name: column.gather(featuriser.user_rows(queries)) for name, column in users.items()}
    values |= {name: pl.Series(column) for name, column in featuriser.moments(queries).items()}
    vocabularies = {}
    for name, column in values.items():
        counts = column.drop_nulls().alias("value").value_counts().filter(pl.col("count") >= MIN_COUNT)
        common = counts.sort("count", "value", descending=True).head(MAX_VOCABULARY)["value"].sort().to_list()
        if len(common) > 1 or name in ITEM_FIELDS:
            vocabularies[name] = common
    return vocabularies


def _informative(dense: Array) -> list[int]:
    """Columns that vary, and are no copy of an earlier one."""
    first: dict[bytes, int] = {}
    for place, column in enumerate(np.ascontiguousarray(spaced(dense, 50_000).T)):
        if len(known := column[~np.isnan(column)]) and np.ptp(known) > 1e-6:
            first.setdefault(column.tobytes(), place)
    return list(first.values()) or [0]


def _as_served(dense: Array, names: list[str], shown: pl.DataFrame) -> int:
    """Put back what was logged when a row was served. Worked out now, it would see events that arrived late."""
    places = {name: place for place, name in enumerate(names)}
    logged = shown.with_row_index("row").drop_nulls("features")
    for (listed,), rows in logged.group_by("names"):
        columns = [
            (n, places[name])
            for n, name in enumerate(json.loads(listed))
            if name in places and not name.startswith(LEARNT)
        ]
        source, target = np.array(columns, int).reshape(-1, 2).T
        dense[np.ix_(rows["row"].to_numpy(), target)] = unpack_features(rows["features"])[:, source]
    return logged.height


def _seen(shown: pl.DataFrame) -> Array:
    if "request_id" not in shown.columns or "position" not in shown.columns:
        return np.ones(shown.height, bool)
    last_click = pl.col("position").filter("click").max().over("user_id", "request_id")
    unknown = pl.col("position").is_null() | pl.col("request_id").is_null()
    return (
        shown.select(pl.col("click") | unknown | (pl.col("position") < last_click).fill_null(False))
        .to_series()
        .to_numpy()
    )

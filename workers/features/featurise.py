"""From a user, an item, a moment and a context to features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from workers.core.matrices import Array
from workers.core.parallel import in_threads, spans
from workers.features import DAY, HOUR, MINUTE, Options, scan
from workers.features.history import History, Past
from workers.features.log import context_code
from workers.features.schema import ITEM_FIELDS, Features, Schema
from workers.features.tallies import RATES, logit, smoothed
from workers.reading.values import looked_up
from workers.universe.directory import NOBODY
from workers.universe.usable import as_numbers

ITEM_VECTORS = "item_vectors.parquet"
USER_VECTORS = "user_vectors.parquet"
# Dense features that begin so depend on one ranker's vectors, and mean nothing to another.
LEARNT = "vector: "
MAX_PROFILE = 40


@dataclass(frozen=True)
class Queries:
    user: Array
    item: Array
    time: Array
    context: Array
    context_numbers: Array

    def __getitem__(self, rows: Array | slice) -> "Queries":
        return Queries(*(array[rows] for array in vars(self).values()))


class Dense:
    """Named columns, gathered a block at a time."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.blocks: list[Array] = []

    def add(self, names: Sequence[str], block: Array) -> None:
        self.names += names
        self.blocks.append(block.reshape(len(block), len(names)))


class Featuriser:
    def __init__(self, version: Path, schema: Schema, history: History | None = None) -> None:
        self.schema = schema
        options = Options(**schema.options)
        self.history = history or History(version, options, schema.contexts)
        self.withheld_contexts = options.policy.withheld("column", [*schema.contexts, *schema.context_numbers])
        self.catalogue = self.history.catalogue
        self.lag = int(options.lag_minutes * MINUTE)
        users = self.history.tables.get("users", pl.LazyFrame(schema={"user_id": pl.UInt32})).collect()
        keys = pl.read_parquet(version / "members.parquet")["key"]
        # A row for each key, and a last one for strangers.
        everyone = pl.int_range(keys[-1] + 2, dtype=pl.UInt32, eager=True).to_frame("user_id")
        self.users = everyone.join(users[:, : 1 + MAX_PROFILE], on="user_id", how="left", maintain_order="left")
        numbers = [as_numbers(column) for column in self.users.drop("user_id") if column.dtype != pl.String]
        self.user_numbers = {f"user {column.name}": column.to_numpy() for column in numbers}
        self.item_numbers = self.catalogue.numbers.to_numpy(order="c")
        self.item_vectors = np.zeros((len(self.catalogue), 0), "f4")
        self.user_vectors = np.zeros((self.users.height, 0), "f4")

    def use_vectors(self, folder: Path) -> "Featuriser":
        items = pl.read_parquet(folder / ITEM_VECTORS)
        self.item_vectors = self.catalogue.spread(items["item_id"], items["vector"].to_numpy())
        if (folder / USER_VECTORS).exists():
            users = pl.read_parquet(folder / USER_VECTORS).filter(pl.col("key") < self.users.height - 1)
            self.user_vectors = np.full((self.users.height, users["vector"].dtype.size), np.nan, np.float32)  # type: ignore[attr-defined]
            self.user_vectors[users["key"].to_numpy()] = users["vector"].to_numpy()
        return self

    def queries(
        self, users: Array, items: Sequence[str] | pl.Series, times: Array, context: Mapping[str, Any]
    ) -> Queries:
        """`context` has a list of values for each column that it knows."""
        context = {name: values for name, values in context.items() if name not in self.withheld_contexts}

        def columns(names: list[str], read: Any, dtype: type) -> Array:
            values = [list(map(read, context.get(name, [None] * len(users)))) for name in names]
            return np.array(values, dtype).reshape(len(names), len(users)).T

        categories = columns(self.schema.contexts, context_code, np.int32)
        numbers = columns(self.schema.context_numbers, _number, np.float32)
        return Queries(users, self.catalogue.rows(items), times, categories, numbers)

    def user_rows(self, queries: Queries) -> Array:
        return np.where(queries.user < self.users.height, queries.user, NOBODY)

    def columns(self) -> tuple[dict[str, pl.Series], dict[str, pl.Series]]:
        """The fields of items and of users, as their values."""
        items = {f"item {column.name}": column for column in self.catalogue.attributes}
        users = {f"user {column.name}": column for column in self.users if column.dtype == pl.String}
        return {"item": self.catalogue.ids, **items}, {
            "user": self.users["user_id"][:-1].extend_constant(None, 1),
            **users,
        }

    def moments(self, queries: Queries) -> dict[str, Array]:
        """The other fields, as their values."""
        contexts = dict(zip(self.schema.contexts, queries.context.T, strict=True))
        return {"hour": queries.time // HOUR % 24, **contexts}

    @cached_property
    def _coded(self) -> list[dict[str, Array]]:
        def coded(column: pl.Series, values: list[Any]) -> Array:
            known = pl.Series(values, dtype=column.dtype)
            return (
                looked_up(column, known, pl.int_range(1, len(known) + 1, dtype=pl.Int32, eager=True))
                .fill_null(0)
                .to_numpy()
            )

        known = self.schema.vocabularies
        return [
            {name: coded(column, known[name]) for name, column in side.items() if name in known}
            for side in self.columns()
        ]

    def codes(self, queries: Queries) -> Array:
        (items, users) = self._coded
        moments = self.moments(queries)
        rows = self.user_rows(queries)
        codes = np.zeros((len(rows), len(self.schema.vocabularies)), np.int32)
        for place, (name, values) in enumerate(self.schema.vocabularies.items()):
            if name in moments and values:
                found = np.searchsorted(values, moments[name]).clip(max=len(values) - 1)
                codes[:, place] = (found + 1) * (np.take(values, found) == moments[name])
            elif name in items or name in users:
                codes[:, place] = items[name][queries.item] if name in items else users[name][rows]
        return codes

    def __call__(self, queries: Queries, past: Past, one_moment: bool = False) -> Features:
        """With `one_moment`, all queries have one user and one time, whose past is then gathered once."""
        if len(queries.user) > 20_000:
            return Features.stacked(
                in_threads(lambda span: self(queries[span], past), spans(len(queries.user), 20_000))
            )
        log = past.log
        cut = queries.time - self.lag
        first, stop = scan.visible(log.user, log.time, queries.user, cut)
        own = slice(1 if one_moment else None)
        rows = scan.sequences(first[own], stop[own], log.flags, log.item)
        items, times, contexts = (_at(column, rows) for column in (log.item, log.time, log.context))
        ages = np.where(rows >= 0, (cut[own, None, None] - times) / HOUR, np.nan).astype(np.float32)
        breaks = (-np.diff(times[:, 0]) > scan.SESSION_GAP) | (np.diff(contexts[:, 0], axis=1) != 0).any(axis=2)
        sessions = np.cumsum(np.pad(breaks, ((0, 0), (1, 0))), axis=1, dtype=np.int32)

        dense = self._counts(queries, past, first, stop, cut)
        dense.add(
            [f"hours since the last {kind}" for kind in scan.SEQUENCES],
            np.broadcast_to(np.log1p(ages[..., 0]), (len(cut), 3)),
        )
        self._columns(dense, queries, items, rows >= 0)
        taste = scan.tastes(first[own], stop[own], log.time, log.flags, log.item, self.item_vectors)
        self._vectors(dense, queries, taste, items[:, 0], cut)
        coded = np.stack([self._coded[0][name][items] for name in ITEM_FIELDS], axis=-1)
        sequences = np.where(rows[..., None] >= 0, coded, -1).astype(np.int32)
        return Features(self.codes(queries), self._chosen(dense), sequences, np.nan_to_num(ages[:, 0]), sessions)

    def _counts(self, queries: Queries, past: Past, first: Array, stop: Array, cut: Array) -> Dense:
        history = self.history
        dense = Dense()
        kinds = self.history.matches + self.history.crosses
        codes = history.codes(queries.item, queries.context, crossed=True)
        wanted = np.ascontiguousarray(codes[:, : len(history.matches)], np.int32)
        own = scan.count_matches(first, stop, cut, wanted, past.log.time, past.codes, past.sums)
        tries, hits, expected = np.moveaxis(own.reshape(len(cut), -1, len(RATES), 3), -1, 0)
        matches = [
            *history.matches,
            *(f"{match}, last {window}" for match in history.matches[:2] for window in scan.WINDOWS),
        ]
        dense.add([f"own {rate} tries: {match}" for match in matches for rate in RATES], np.log1p(tries))
        # Over what anyone would have done with the same items, so that luck in what was shown does not count.
        dense.add([f"own {rate} lift: {match}" for match in matches for rate in RATES], (hits - expected) / (tries + 4))

        item = history.matches.index("item")
        places = np.r_[: len(kinds), item, item]
        hours = np.r_[[2**20] * len(kinds), DAY // HOUR, 7 * DAY // HOUR]
        counts = history.tallies.before(cut, codes[:, places], places, hours)
        usual = smoothed(counts[:, :1], 0.5, 1)
        things = [*kinds[1:], "item, last day", "item, last week"]
        share = np.log((counts[:, 1:, :, 0] + 1) / (counts[:, :1, :, 0] + 1))
        dense.add([f"{rate} tries: {thing}" for thing in things for rate in RATES], share * (counts[:, :1, :, 0] > 0))
        dense.add(
            [f"{rate} rate: {thing}" for thing in things for rate in RATES],
            logit(smoothed(counts[:, 1:], usual, 10)) - logit(usual),
        )
        anyones = history.expected(counts[:, history.telling]).clip(1e-4, 1 - 1e-4)
        dense.add([f"expected {rate}" for rate in RATES], logit(anyones))
        return dense

    def _columns(self, dense: Dense, queries: Queries, items: Array, filled: Array) -> None:
        rows = self.user_rows(queries)
        names = self.catalogue.numbers.columns
        numbers = self.item_numbers[queries.item]
        for name, column in self.user_numbers.items():
            dense.add([name], column[rows])
        dense.add(self.schema.context_numbers, queries.context_numbers)
        dense.add([f"item {name}" for name in names], numbers)
        seen = self.item_numbers[items]  # (rows, sequences, length, numbers)
        known = filled[..., None] & ~np.isnan(seen)
        means = np.where(known, seen, 0).sum(axis=2) / np.where(known.any(axis=2), known.sum(axis=2), np.nan)
        dense.add(
            [f"item {name} over the {kind}" for kind in scan.SEQUENCES for name in names], numbers[:, None] - means
        )

    def _vectors(self, dense: Dense, queries: Queries, taste: Array, liked: Array, cut: Array) -> None:
        target = self.item_vectors[queries.item][:, :, None]
        to_taste = (taste @ target)[..., 0]
        to_liked = (self.item_vectors[liked] @ target)[..., 0]
        user = self.user_vectors[self.user_rows(queries)]
        block = np.column_stack([to_taste, to_liked.max(axis=1), to_liked[:, 0], user])
        names = [
            "like the liked",
            "like the rest",
            "like the nearest",
            "like the last",
            *(f"user {n}" for n in range(user.shape[1])),
        ]
        dense.add([LEARNT + name for name in names], np.where(cut[:, None] >= self.schema.vectors_from, block, np.nan))

    def _chosen(self, dense: Dense) -> Array:
        """The schema's columns, or all while it has none. One that this version lacks is unknown."""
        self.names = dense.names
        unknown = np.full((len(dense.blocks[0]), 1), np.nan)
        places = {name: place for place, name in enumerate(dense.names)}
        chosen = [places.get(name, -1) for name in self.schema.dense or dense.names]
        return np.hstack([*dense.blocks, unknown], dtype=np.float32, casting="same_kind").take(chosen, axis=1)


def reads_own_past(name: str) -> bool:
    """Of a dense feature."""
    compares_with_it = name.endswith(tuple(f" over the {kind}" for kind in scan.SEQUENCES))
    return compares_with_it or name.startswith(("own ", "hours since the last ", LEARNT))


def _at(column: Array, rows: Array) -> Array:
    """Zeros where the row is -1."""
    found = np.zeros((*rows.shape, *column.shape[1:]), column.dtype)
    found[rows >= 0] = column[rows[rows >= 0]]
    return found


def _number(value: Any) -> float:
    try:
        return float(np.sign(number := float(value)) * np.log1p(min(abs(number), 1e30)))
    except (TypeError, ValueError, OverflowError):
        return np.nan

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
from workers.features import HOUR, MINUTE, Options, scan
from workers.features.history import AnnotatedLog, FeatureHistory
from workers.features.log import context_code
from workers.features.schema import ITEM_FIELDS, Features, Schema
from workers.features.tallies import ALL_HOURS, MIN_CHANCE, RATES, log_odds, logit
from workers.reading.values import map_values
from workers.universe.directory import NOBODY
from workers.universe.usable import as_numbers

ITEM_VECTORS = "item_vectors.parquet"
USER_VECTORS = "user_vectors.parquet"
# Dense features with this prefix depend on one ranker's vectors, and mean nothing to another.
LEARNT = "vector: "
MAX_PROFILE = 40
# More queries than this are split between threads.
CHUNK = 20_000
# A user's own lift is shrunk toward zero, as if by so many more tries.
OWN_PRIOR_TRIES = 4


@dataclass(frozen=True)
class Queries:
    """What features are wanted for: a user, an item, a time and a context on each row."""

    user: Array
    item: Array
    time: Array
    context: Array
    context_numbers: Array

    def __getitem__(self, rows: Array | slice) -> "Queries":
        return Queries(*(array[rows] for array in vars(self).values()))


class DenseColumns:
    """Named columns, gathered a block at a time."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.blocks: list[Array] = []

    def add(self, names: Sequence[str], block: Array) -> None:
        self.names += names
        self.blocks.append(block.reshape(len(block), len(names)))


class Featuriser:
    def __init__(self, version: Path, schema: Schema, history: FeatureHistory | None = None) -> None:
        self.schema = schema
        options = Options(**schema.options)
        self.history = history or FeatureHistory(version, options, schema.contexts)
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
        """By field, the raw value of each item, and of each user."""
        items = {"item": self.catalogue.ids}
        items |= {f"item {column.name}": column for column in self.catalogue.attributes}
        # The last row is for strangers, who have no id.
        users = {"user": self.users["user_id"][:-1].extend_constant(None, 1)}
        users |= {f"user {column.name}": column for column in self.users if column.dtype == pl.String}
        return items, users

    def moments(self, queries: Queries) -> dict[str, Array]:
        """By field, each query's raw value, for the hour and the contexts."""
        contexts = dict(zip(self.schema.contexts, queries.context.T, strict=True))
        return {"hour": queries.time // HOUR % 24, **contexts}

    @cached_property
    def _item_codes(self) -> dict[str, Array]:
        items, _ = self.columns()
        return self._encode(items)

    @cached_property
    def _user_codes(self) -> dict[str, Array]:
        _, users = self.columns()
        return self._encode(users)

    def _encode(self, columns: dict[str, pl.Series]) -> dict[str, Array]:
        """Each value's place in its field's vocabulary, from 1, or 0 if it is not in it."""
        encoded = {}
        for name, column in columns.items():
            if name in self.schema.vocabularies:
                vocabulary = pl.Series(self.schema.vocabularies[name], dtype=column.dtype)
                codes = pl.int_range(1, len(vocabulary) + 1, dtype=pl.Int32, eager=True)
                encoded[name] = map_values(column, vocabulary, codes).fill_null(0).to_numpy()
        return encoded

    def codes(self, queries: Queries) -> Array:
        """(queries, fields): the categorical features."""
        moments = self.moments(queries)
        user_rows = self.user_rows(queries)
        codes = np.zeros((len(user_rows), len(self.schema.vocabularies)), np.int32)
        for place, (name, vocabulary) in enumerate(self.schema.vocabularies.items()):
            if name in moments and vocabulary:
                nearest = np.searchsorted(vocabulary, moments[name]).clip(max=len(vocabulary) - 1)
                is_known = np.take(vocabulary, nearest) == moments[name]
                codes[:, place] = np.where(is_known, nearest + 1, 0)
            elif name in self._item_codes:
                codes[:, place] = self._item_codes[name][queries.item]
            elif name in self._user_codes:
                codes[:, place] = self._user_codes[name][user_rows]
        return codes

    def __call__(self, queries: Queries, past: AnnotatedLog, one_moment: bool = False) -> Features:
        """With `one_moment`, all queries have one user and one time, whose past is then gathered once."""
        if len(queries.user) > CHUNK:
            chunks = in_threads(lambda span: self(queries[span], past), spans(len(queries.user), CHUNK))
            return Features.stacked(chunks)
        log = past.log
        cutoff = queries.time - self.lag
        first, stop = scan.visible(log.user, log.time, queries.user, cutoff)
        distinct = slice(1) if one_moment else slice(None)
        rows = scan.sequences(first[distinct], stop[distinct], log.flags, log.item)  # (queries or 1, sequences, length)
        mask = rows >= 0
        items = _gather(log.item, rows)
        times = _gather(log.time, rows)
        ages = np.where(mask, (cutoff[distinct, None, None] - times) / HOUR, np.nan).astype(np.float32)

        dense = DenseColumns()
        self._add_own_counts(dense, queries, past, first, stop, cutoff)
        self._add_overall_counts(dense, queries, cutoff)
        since_last = np.broadcast_to(np.log1p(ages[..., 0]), (len(cutoff), len(scan.SEQUENCES)))
        dense.add([f"hours since the last {kind}" for kind in scan.SEQUENCES], since_last)
        self._add_numbers(dense, queries, items, mask)
        taste = scan.tastes(first[distinct], stop[distinct], log.time, log.flags, log.item, self.item_vectors)
        self._add_vector_features(dense, queries, taste, items[:, 0], cutoff)

        item_codes = np.stack([self._item_codes[name][items] for name in ITEM_FIELDS], axis=-1)
        return Features(
            codes=self.codes(queries),
            dense=self._select(dense),
            sequences=np.where(mask[..., None], item_codes, -1).astype(np.int32),
            ages=np.nan_to_num(ages[:, 0]),
            sessions=_session_numbers(times[:, 0], _gather(log.context, rows[:, 0])),
        )

    def _add_own_counts(
        self, dense: DenseColumns, queries: Queries, past: AnnotatedLog, first: Array, stop: Array, cutoff: Array
    ) -> None:
        """What the user did with the same item, attributes and contexts."""
        wanted = np.ascontiguousarray(self.history.codes(queries.item, queries.context), np.int32)
        sums = scan.count_matches(first, stop, cutoff, wanted, past.log.time, past.codes, past.sums)
        tries, hits, expected = np.moveaxis(sums.reshape(len(cutoff), -1, len(RATES), 3), -1, 0)
        windowed = [f"{match}, last {window}" for match in self.history.matches[:2] for window in scan.WINDOWS]
        matches = [*self.history.matches, *windowed]
        dense.add([f"own {rate} tries: {match}" for match in matches for rate in RATES], np.log1p(tries))
        # Against the average user with the same items, so that luck in what was shown does not count.
        lift = (hits - expected) / (tries + OWN_PRIOR_TRIES)
        dense.add([f"own {rate} lift: {match}" for match in matches for rate in RATES], lift)

    def _add_overall_counts(self, dense: DenseColumns, queries: Queries, cutoff: Array) -> None:
        """What all users did with the same item, attributes and contexts, and with the item lately."""
        history = self.history
        kinds = history.matches + history.crosses
        item = history.matches.index("item")
        places = np.array([*range(len(kinds)), item, item])
        hours = np.array([ALL_HOURS] * len(kinds) + [24, 7 * 24])
        things = [*kinds[1:], "item, last day", "item, last week"]
        codes = history.codes(queries.item, queries.context, crossed=True)
        counts = history.tallies.before(cutoff, codes[:, places], places, hours)

        all_tries = counts[:, :1, :, 0]
        log_share = np.log((counts[:, 1:, :, 0] + 1) / (all_tries + 1))
        dense.add([f"{rate} tries: {thing}" for thing in things for rate in RATES], log_share * (all_tries > 0))
        _, differences = log_odds(counts)
        dense.add([f"{rate} rate: {thing}" for thing in things for rate in RATES], differences)
        expected = history.expected(counts[:, history.baseline_matches]).clip(MIN_CHANCE, 1 - MIN_CHANCE)
        dense.add([f"expected {rate}" for rate in RATES], logit(expected))

    def _add_numbers(self, dense: DenseColumns, queries: Queries, items: Array, mask: Array) -> None:
        """The numbers of the user, the context and the item, and the item's against the mean of each sequence."""
        user_rows = self.user_rows(queries)
        for name, column in self.user_numbers.items():
            dense.add([name], column[user_rows])
        dense.add(self.schema.context_numbers, queries.context_numbers)
        names = self.catalogue.numbers.columns
        numbers = self.item_numbers[queries.item]
        dense.add([f"item {name}" for name in names], numbers)
        of_sequences = self.item_numbers[items]  # (rows, sequences, length, numbers)
        is_known = mask[..., None] & ~np.isnan(of_sequences)
        totals = np.where(is_known, of_sequences, 0).sum(axis=2)
        counts = is_known.sum(axis=2)
        means = totals / np.where(counts > 0, counts, np.nan)
        compared = [f"item {name} over the {kind}" for kind in scan.SEQUENCES for name in names]
        dense.add(compared, numbers[:, None] - means)

    def _add_vector_features(
        self, dense: DenseColumns, queries: Queries, taste: Array, liked: Array, cutoff: Array
    ) -> None:
        """The item's similarity to the user's past, and the user's vector. Unknown for rows that the vectors saw."""
        target = self.item_vectors[queries.item][:, :, None]
        to_taste = (taste @ target)[..., 0]
        to_liked = (self.item_vectors[liked] @ target)[..., 0]
        user = self.user_vectors[self.user_rows(queries)]
        block = np.column_stack([to_taste, to_liked.max(axis=1), to_liked[:, 0], user])
        names = ["like the liked", "like the rest", "like the nearest", "like the last"]
        names += [f"user {axis}" for axis in range(user.shape[1])]
        is_after_vectors = cutoff[:, None] >= self.schema.vectors_from
        dense.add([LEARNT + name for name in names], np.where(is_after_vectors, block, np.nan))

    def _select(self, dense: DenseColumns) -> Array:
        """The schema's columns, or all while it has none. One that this version lacks is NaN."""
        self.names = dense.names
        unknown = np.full((len(dense.blocks[0]), 1), np.nan)
        columns = np.hstack([*dense.blocks, unknown], dtype=np.float32, casting="same_kind")
        places = {name: place for place, name in enumerate(dense.names)}
        return columns.take([places.get(name, -1) for name in self.schema.dense or dense.names], axis=1)


def uses_own_history(name: str) -> bool:
    """Whether the dense feature of this name depends on what the user has done."""
    compares_with_sequence = name.endswith(tuple(f" over the {kind}" for kind in scan.SEQUENCES))
    return compares_with_sequence or name.startswith(("own ", "hours since the last ", LEARNT))


def _session_numbers(times: Array, contexts: Array) -> Array:
    """Number the sessions of each sequence, from 0 for the newest. A pause or a change of context starts one."""
    follows_pause = -np.diff(times) > scan.SEQUENCE_SESSION_GAP
    changes_context = (np.diff(contexts, axis=1) != 0).any(axis=2)
    starts = np.pad(follows_pause | changes_context, ((0, 0), (1, 0)))
    return np.cumsum(starts, axis=1, dtype=np.int32)


def _gather(column: Array, rows: Array) -> Array:
    """`column[rows]`, with zeros where the row is -1."""
    found = np.zeros((*rows.shape, *column.shape[1:]), column.dtype)
    found[rows >= 0] = column[rows[rows >= 0]]
    return found


def _number(value: Any) -> float:
    """A context's value on a signed log scale, or NaN if it is no number."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return np.nan
    return float(np.sign(number) * np.log1p(min(abs(number), 1e30)))

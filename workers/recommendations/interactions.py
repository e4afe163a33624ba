"""The data that recommendations are made from: the catalogue, and what users did up to some moment."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from workers.core.errors import BadInput
from workers.core.matrices import Array, Sparse, sparse_from_entries
from workers.features import DAY, SESSION_GAP, Options
from workers.features.catalogue import Catalogue
from workers.features.log import LIKED, Live, Log, live_log, read_log, usable_events
from workers.universe.sensitive.detection import judge_items
from workers.universe.sensitive.policy import Policy
from workers.universe.sensitive.withholding import withheld_items
from workers.universe.usable import open_tables

HALF_LIFE = 90 * DAY
MIN_WEIGHT = 0.01
MAX_HISTORY = 300
MAX_SESSION = 30
MAX_LIKES_PER_USER = 1500


@dataclass(frozen=True)
class UserHistory:
    """What one user has done, live events included."""

    key: int
    log: Log
    # The distinct items that they liked most recently, the latest first, and weights that decay with age.
    items: Array
    weights: Array
    # The items of their last session, which live events continue or replace.
    last_session: Array
    # Every item that they ever liked.
    had: Array


@dataclass(frozen=True)
class Interactions:
    catalogue: Catalogue
    log: Log
    # Listed in the latest catalogue, and not sensitive.
    available: Array
    options: Options
    # The build whose vectors say who is like whom.
    build: Path | None = None

    @classmethod
    def read(cls, version: Path, options: Options, catalogue: Catalogue | None = None) -> "Interactions":
        """With `catalogue`, items keep the numbers that a recommender was trained on."""
        tables = open_tables(version, options.policy)
        latest = Catalogue.read(tables, withheld_items(version, options.policy))
        catalogue = _with_current_policy(catalogue, latest, options.policy) if catalogue else latest
        log = read_log(tables, catalogue, [], options.event_weights or {})
        if catalogue.withheld[log.item].any():
            log = log[~catalogue.withheld[log.item]]
        if not log.having(LIKED).any():
            raise BadInput(
                "This universe has no events with times that show interest, so there is nothing to recommend from."
            )
        listed = tables["items"].select("item_id").collect().to_series() if "items" in tables else latest.ids[1:]
        # A catalogue that lacks most of what was liked only describes some items; it does not say what is on sale.
        if np.isin(log.item, catalogue.rows(listed)).mean() <= 0.5:
            listed = latest.ids[1:]
        available = catalogue.spread(listed, np.ones(len(listed), bool)) & ~catalogue.withheld
        return cls(catalogue, log, available, options)

    def before(self, time: int, build: Path | None) -> "Interactions":
        return replace(self, log=self.log[self.log.time < time], build=build)

    @property
    def size(self) -> int:
        return len(self.catalogue)

    @cached_property
    def liked(self) -> Log:
        """The rows that show interest. Those at one moment, as in an order, are shuffled: their order means nothing."""
        liked = self.log[self.log.having(LIKED) & (self.log.item > 0)]
        tiebreak = np.random.default_rng(0).random(len(liked))
        return liked[np.lexsort((tiebreak, liked.time, liked.user))]

    @cached_property
    def end(self) -> int:
        return self.liked.end

    @cached_property
    def likes(self) -> Sparse:
        """(keys, items), with a one for each of a user's latest likes."""
        liked = self.liked
        rows_to_users_end = np.searchsorted(liked.user, liked.user, "right") - np.arange(len(liked))
        latest = rows_to_users_end <= MAX_LIKES_PER_USER
        likes = sparse_from_entries(liked.user[latest], liked.item[latest], 1, (int(liked.user[-1]) + 1, self.size))
        likes.data[:] = 1
        return likes

    def history_of(self, key: int, events: Sequence[Live] = ()) -> UserHistory:
        log = self.log[self.log.of(key)]
        if events := usable_events(events, self.options.policy):
            log = log.with_live(live_log(events, self.catalogue, [], self.options.event_weights or {}))
        liked = log[log.having(LIKED) & (log.item > 0)][::-1]
        had, first = np.unique(liked.item, return_index=True)
        latest = np.sort(first)[:MAX_HISTORY]
        items = liked.item[latest]
        ages = liked.time[:1] - liked.time[latest]
        weights = (0.5 ** (ages / HALF_LIFE)).astype(np.float32) + MIN_WEIGHT
        return UserHistory(key, log, items, weights, last_session=items[ages <= SESSION_GAP][:MAX_SESSION], had=had)


def _with_current_policy(stored: Catalogue, latest: Catalogue, policy: Policy) -> Catalogue:
    """The stored catalogue, with what is sensitive today withheld. Delisted items are judged by their stored text."""
    items = pl.DataFrame([stored.ids, stored.titles, stored.attributes["category"]])
    described = latest.ids.filter(latest.titles.is_not_null())
    dropped = items.filter(~pl.col("item_id").is_in(described.implode()))
    withheld = judge_items(dropped, policy).filter("withheld")["name"]
    return replace(stored, withheld_ids=pl.concat([latest.withheld_ids, withheld]))


def save_catalogue(out: Path, catalogue: Catalogue) -> None:
    pl.DataFrame([catalogue.ids, catalogue.titles]).write_parquet(out / "items.parquet")
    catalogue.attributes.write_parquet(out / "attributes.parquet")
    catalogue.numbers.write_parquet(out / "numbers.parquet")


def load_catalogue(folder: Path) -> Catalogue:
    items, attributes, numbers = (
        pl.read_parquet(folder / f"{name}.parquet") for name in ("items", "attributes", "numbers")
    )
    return Catalogue(items["item_id"], items["title"], attributes, numbers)

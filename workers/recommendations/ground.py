"""What recommending stands on: the catalogue, and everything that users did up to some moment."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from workers.core.errors import BadInput
from workers.core.matrices import Array, Sparse, tally
from workers.features import DAY, HOUR, Options
from workers.features.catalogue import Catalogue
from workers.features.log import LIKED, Live, Log, live_log, read_log, usable_events
from workers.universe.sensitive.detection import judge_items
from workers.universe.sensitive.policy import Policy
from workers.universe.sensitive.withholding import withheld_items
from workers.universe.usable import open_tables

HALF_LIFE = 90 * DAY
SESSION_GAP = 3 * HOUR
LATEST = 300


@dataclass(frozen=True)
class Visitor:
    """One user. `items` are the different ones that they liked, the latest first, with a weight that fades."""

    key: int
    log: Log
    items: Array
    weights: Array
    # Those of their last session, which live events continue or replace.
    lately: Array
    had: Array


@dataclass(frozen=True)
class Ground:
    catalogue: Catalogue
    log: Log
    # Listed in the latest catalogue, and not sensitive.
    available: Array
    options: Options
    # The build whose vectors say who is like whom.
    build: Path | None = None

    @classmethod
    def read(cls, version: Path, options: Options, catalogue: Catalogue | None = None) -> "Ground":
        """With `catalogue`, items keep the numbers that a recommender was trained on."""
        tables = open_tables(version, options.policy)
        latest = Catalogue.read(tables, withheld_items(version, options.policy))
        catalogue = _judged_again(catalogue, latest, options.policy) if catalogue else latest
        log = read_log(tables, catalogue, [], options.event_weights or {})
        if catalogue.withheld[log.item].any():
            log = log[~catalogue.withheld[log.item]]
        if not log.having(LIKED).any():
            raise BadInput(
                "This universe has no events with times that show interest, so there is nothing to recommend from."
            )
        listed = tables["items"].select("item_id").collect().to_series() if "items" in tables else latest.ids[1:]
        # A catalogue that lacks most of what was liked only describes some items; it does not say what is on sale.
        listed = listed if np.isin(log.item, catalogue.rows(listed)).mean() > 0.5 else latest.ids[1:]
        available = catalogue.spread(listed, np.ones(len(listed), bool)) & ~catalogue.withheld
        return cls(catalogue, log, available, options)

    def before(self, time: int, build: Path | None) -> "Ground":
        return replace(self, log=self.log[self.log.time < time], build=build)

    @property
    def size(self) -> int:
        return len(self.catalogue)

    @cached_property
    def liked(self) -> Log:
        """Items that were liked at one moment, as in an order, are shuffled: their order is only the file's."""
        liked = self.log[self.log.having(LIKED) & (self.log.item > 0)]
        return liked[np.lexsort((np.random.default_rng(0).random(len(liked)), liked.time, liked.user))]

    @cached_property
    def end(self) -> int:
        return self.liked.end

    @cached_property
    def likes(self) -> Sparse:
        """(keys, items), with a one for each of a user's latest."""
        liked = self.liked
        latest = np.searchsorted(liked.user, liked.user, "right") - np.arange(len(liked)) <= 5 * LATEST
        likes = tally(liked.user[latest], liked.item[latest], 1, (int(liked.user[-1]) + 1, self.size))
        likes.data[:] = 1
        return likes

    def visitor(self, key: int, events: Sequence[Live] = ()) -> Visitor:
        log = self.log[self.log.of(key)]
        if events := usable_events(events, self.options.policy):
            log = log.with_live(live_log(events, self.catalogue, [], self.options.event_weights or {}))
        liked = log[log.having(LIKED) & (log.item > 0)][::-1]
        had, first = np.unique(liked.item, return_index=True)
        latest = np.sort(first)[:LATEST]
        ages = liked.time[:1] - liked.time[latest]
        lately = liked.item[latest][ages <= SESSION_GAP]
        return Visitor(
            key, log, liked.item[latest], (0.5 ** (ages / HALF_LIFE)).astype(np.float32) + 0.01, lately[:30], had
        )


def _judged_again(stored: Catalogue, latest: Catalogue, policy: Policy) -> Catalogue:
    """An item that the latest tables no longer describe is judged as it was stored."""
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

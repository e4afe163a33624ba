"""The first stage: every source's best items, and what all of them say about each of those."""

import importlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import numpy as np

from workers.core.manifest import Summary
from workers.core.matrices import Array, holders
from workers.features import DAY
from workers.features.log import LIKED
from workers.recommendations import SOURCES
from workers.recommendations.ground import Ground, Visitor
from workers.recommendations.sources.popular import faded_likes

PER_SOURCE = 100


def _modules() -> list[ModuleType]:
    names = dict.fromkeys(source.module for source in SOURCES.values())
    return [importlib.import_module(f"workers.recommendations.sources.{name}") for name in names]


def fit_sources(out: Path, ground: Ground) -> Summary:
    """Returns how much of the exact answer each approximate search finds."""
    return {name: recall for module in _modules() for name, recall in module.fit(out, ground).items()}


@dataclass(frozen=True)
class Candidates:
    items: Array
    # (items, features). The first columns are each source's score, as a share of its best.
    features: Array
    by_source: dict[str, Array]

    def sources_of(self, item: int) -> list[str]:
        """Those that brought it, from the one that put it highest."""
        places = {name: found.tolist().index(item) for name, found in self.by_source.items() if item in found}
        return sorted(places, key=places.__getitem__)


class Recall:
    def __init__(self, folder: Path, ground: Ground, repeats: bool) -> None:
        self.ground = ground
        self.repeats = repeats
        self.sources = [module.Sources(folder, ground) for module in _modules()]
        self.about_items = _about_items(ground)

    def allowed(self, visitor: Visitor) -> Array:
        allowed = self.ground.available.copy()
        allowed[visitor.had] &= self.repeats
        return allowed

    def __call__(
        self, visitor: Visitor, without: Collection[str] = (), count: int = PER_SOURCE, barred: Array | None = None
    ) -> Candidates:
        """A source that is switched off brings no items, and still scores those of the others."""
        answers = {name: answer for one in self.sources for name, answer in one.ask(visitor).items()}
        allowed = self.allowed(visitor)
        allowed = allowed if barred is None else allowed & ~barred
        by_source = {name: answers[name].best(count, allowed) for name in SOURCES if name not in without}
        items = np.unique(np.concatenate([np.zeros(0, int), *by_source.values()]))
        scores = np.column_stack([answers[name].scores(items) for name in SOURCES])
        shares = scores / np.maximum(np.abs(scores).max(axis=0, initial=0), 1e-9)
        columns = [shares, scores, self.about_items[items], self._about_visitor(visitor, items)]
        return Candidates(items, np.hstack(columns, dtype=np.float32, casting="same_kind"), by_source)

    def _about_visitor(self, visitor: Visitor, items: Array) -> Array:
        liked = visitor.log[visitor.log.having(LIKED)]
        about = self.about_items
        idle = max(0, self.ground.end - liked.time[-1]) / DAY if len(liked) else np.nan
        usual = visitor.weights @ about[visitor.items, :3] / max(visitor.weights.sum(), 1e-9)
        order = np.sort(liked.item)
        times_liked = np.searchsorted(order, items, "right") - np.searchsorted(order, items)
        own = np.broadcast_to(np.log1p([len(visitor.had), len(visitor.lately), idle]), (len(items), 3))
        return np.column_stack([own, about[items, :3] - usual, times_liked])


def _about_items(ground: Ground) -> Array:
    """The first three are what a user may have a taste for: fame, newness and price."""
    liked = ground.liked
    fans = holders(ground.likes)
    first, last = np.full((2, ground.size), float(ground.end))
    np.minimum.at(first, liked.item, liked.time)
    last[fans > 0] = 0
    np.maximum.at(last, liked.item, liked.time)
    # As times the mean item's, so that they mean the same when the log is longer.
    lately = [np.log(0.01 + ground.size * faded_likes(ground, days * DAY)) for days in (3, 14, 60, 10_000)]
    age, idle = (np.log1p((ground.end - moments).clip(0) / DAY).clip(max=np.log(120)) for moments in (first, last))
    price = ground.catalogue.numbers[:, 0].fill_null(0).to_numpy()
    again = (np.bincount(liked.item, minlength=ground.size) + 1) / (fans + 1)
    return np.column_stack([lately[-1], age, price, *lately[:-1], *-np.diff(lately, axis=0), idle, again]).astype(
        np.float32
    )

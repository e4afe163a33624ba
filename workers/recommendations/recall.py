"""The first stage: every source's best items, and what all of them say about each of those."""

import importlib
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from types import ModuleType

import numpy as np

from workers.core.manifest import Summary
from workers.core.matrices import Array, holders
from workers.features import DAY
from workers.features.log import LIKED
from workers.recommendations import SOURCES
from workers.recommendations.interactions import Interactions, UserHistory
from workers.recommendations.sources.popular import decayed_likes

PER_SOURCE = 100
# The first item features are those that a user may have a taste for: popularity, age and price.
TASTE_FEATURES = 3
RECENT_HALF_LIVES = (3 * DAY, 14 * DAY, 60 * DAY)
ALL_TIME = 10_000 * DAY
MAX_DAYS = 120


def _modules() -> list[ModuleType]:
    names = dict.fromkeys(source.module for source in SOURCES.values())
    return [importlib.import_module(f"workers.recommendations.sources.{name}") for name in names]


def fit_sources(out: Path, interactions: Interactions) -> Summary:
    """Fit and save every source. Returns how much of the exact answer each approximate search finds."""
    search_recall: Summary = {}
    for module in _modules():
        search_recall |= module.fit(out, interactions)
    return search_recall


@dataclass(frozen=True)
class Candidates:
    items: Array
    # (items, features). The first columns are each source's score, as a share of its best.
    features: Array
    by_source: dict[str, Array]

    def sources_of(self, item: int) -> list[str]:
        """The sources that retrieved an item, starting with the one that ranked it highest."""
        places = {name: found.tolist().index(item) for name, found in self.by_source.items() if item in found}
        return sorted(places, key=places.__getitem__)


class Recall:
    def __init__(self, folder: Path, interactions: Interactions, repeats: bool) -> None:
        self.interactions = interactions
        self.repeats = repeats
        self.sources = [module.Model(folder, interactions) for module in _modules()]
        self.item_features = _item_features(interactions)

    def allowed(self, user: UserHistory) -> Array:
        allowed = self.interactions.available.copy()
        allowed[user.had] &= self.repeats
        return allowed

    def __call__(
        self, user: UserHistory, without: Collection[str] = (), count: int = PER_SOURCE, barred: Array | None = None
    ) -> Candidates:
        """A source that is switched off brings no items, and still scores those of the others."""
        answers = {name: answer for one in self.sources for name, answer in one.ask(user).items()}
        allowed = self.allowed(user)
        if barred is not None:
            allowed &= ~barred
        by_source = {name: answers[name].best(count, allowed) for name in SOURCES if name not in without}
        items = np.unique(np.concatenate([np.zeros(0, int), *by_source.values()]))
        scores = np.column_stack([answers[name].scores(items) for name in SOURCES])
        shares = scores / np.maximum(np.abs(scores).max(axis=0, initial=0), 1e-9)
        columns = [shares, scores, self.item_features[items], self._user_features(user, items)]
        return Candidates(items, np.hstack(columns, dtype=np.float32, casting="same_kind"), by_source)

    def _user_features(self, user: UserHistory, items: Array) -> Array:
        """How active the user is, how each item differs from their usual ones, and how often they liked it."""
        liked = user.log[user.log.having(LIKED)]
        idle_days = max(0, self.interactions.end - liked.time[-1]) / DAY if len(liked) else np.nan
        activity = np.log1p([len(user.had), len(user.last_session), idle_days])
        tastes = self.item_features[:, :TASTE_FEATURES]
        usual = user.weights @ tastes[user.items] / max(user.weights.sum(), 1e-9)
        liked_items = np.sort(liked.item)
        times_liked = np.searchsorted(liked_items, items, "right") - np.searchsorted(liked_items, items)
        for_each_item = np.broadcast_to(activity, (len(items), len(activity)))
        return np.column_stack([for_each_item, tastes[items] - usual, times_liked])


def _item_features(interactions: Interactions) -> Array:
    """(items, features): popularity and its trends, age, price, time since the last like, and repeat rate."""
    liked = interactions.liked
    fans = holders(interactions.likes)
    first_liked, last_liked = np.full((2, interactions.size), float(interactions.end))
    np.minimum.at(first_liked, liked.item, liked.time)
    last_liked[fans > 0] = 0
    np.maximum.at(last_liked, liked.item, liked.time)

    def log_popularity(half_life: int) -> Array:
        # As a multiple of the mean item's, so that it means the same when the log is longer.
        return np.log(0.01 + interactions.size * decayed_likes(interactions, half_life))

    def log_days_since(times: Array) -> Array:
        days = (interactions.end - times).clip(0) / DAY
        return np.log1p(days).clip(max=np.log(MAX_DAYS))

    recent = [log_popularity(half_life) for half_life in RECENT_HALF_LIVES]
    overall = log_popularity(ALL_TIME)
    trends = [shorter - longer for shorter, longer in pairwise([*recent, overall])]
    price = interactions.catalogue.numbers[:, 0].fill_null(0).to_numpy()
    likes_per_fan = (np.bincount(liked.item, minlength=interactions.size) + 1) / (fans + 1)
    columns = [overall, log_days_since(first_liked), price, *recent, *trends, log_days_since(last_liked), likes_per_fan]
    return np.column_stack(columns).astype(np.float32)

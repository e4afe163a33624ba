"""Users as they stood on an earlier date, with what became of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from workers.core.matrices import CHUNK, Array, spaced
from workers.core.parallel import in_threads, spans
from workers.history.btyd import BuyTillYouDie
from workers.history.features import Features, describe
from workers.history.tastes import taste_matrix
from workers.replay.likeness import Likeness
from workers.replay.targets import Dated, Target

MAX_WANTED = 3000
MAX_UNWANTED = 9000
MAX_MEMBERS = 2000
MAX_OTHERS = 4000


@dataclass(frozen=True)
class Examples:
    """A row for each user and date. The wanted are sampled more densely, and `weight` undoes that."""

    user: Array
    back: Array
    outcome: Array
    weight: Array
    is_member: Array
    # (rows, features)
    features: Array

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __getitem__(self, rows: Array) -> "Examples":
        return Examples(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def joiners(self) -> int:
        return len(np.unique(self.user[self.outcome & ~self.is_member]))


class Moment:
    """One date of a replay. Only `examples` looks past it, and only for the outcome."""

    def __init__(self, target: Target, back: int, model: BuyTillYouDie | None = None) -> None:
        self.target = target
        self.history = target.history
        self.back = back
        self.known = target.known(back)
        self.members = target.members(back)
        self.model = model or BuyTillYouDie.as_of(self.history, back)
        self._sampled_members = spaced(np.flatnonzero(self.members & self.known), MAX_MEMBERS)

    @cached_property
    def likeness(self) -> Likeness | None:
        if self.history.catalogue.height < 2 or not self.target.has_seed:
            return None
        others = self.history.of(spaced(np.flatnonzero(self.known & ~self.members), MAX_OTHERS)).as_of(self.back)
        members = self.target.tastes_of(self._sampled_members, self.back)
        return Likeness.fit(taste_matrix(members), taste_matrix(others))

    def features(self, users: Array, own_days: Array | None = None) -> Features:
        then = self.history.of(users).as_of(self.back if own_days is None else own_days)
        features = describe(then, self.model) | self.target.evidence(then, self.model, self.back)
        if self.likeness:
            features["likeness"] = self.likeness.of(taste_matrix(then), np.isin(users, self._sampled_members))
        return features

    @cached_property
    def outcome(self) -> Array:
        return self.target.outcome(self.back)

    @property
    def has_joiners(self) -> bool:
        return bool((self.outcome & ~self.members).any())

    @cached_property
    def examples(self) -> Examples:
        pool = self.known if self.target.learns_from_members else self.known & ~self.members
        users, weight = draw(pool, self.outcome)
        return self._examples(users, weight)

    def training_examples(self) -> Examples:
        """Those with a date of their own are taken on the day before it, and the others on those same days."""
        if not isinstance(self.target, Dated):
            return self.examples
        users, weight = draw(self.history.known(self.back - self.target.horizon) & ~self.members, self.outcome)
        is_wanted = self.outcome[users]
        eves = self.target.joined[users[is_wanted]].astype(int) + 1
        own_days = np.concatenate([eves, np.resize(eves, np.count_nonzero(~is_wanted))])
        was_known = self.history.first_day[users] >= own_days
        return self._examples(users[was_known], weight[was_known], own_days[was_known])

    def _examples(self, users: Array, weight: Array, own_days: Array | None = None) -> Examples:
        features = as_matrix(self.features(users, own_days))
        back = np.full(len(users), self.back)
        return Examples(users, back, self.outcome[users], weight, self.members[users], features)


def draw(pool: Array, is_wanted: Array) -> tuple[Array, Array]:
    """Some of the wanted and then some of the rest, and how many users each stands for."""
    users = []
    weights = []
    for side, most in ((pool & is_wanted, MAX_WANTED), (pool & ~is_wanted, MAX_UNWANTED)):
        rows = np.flatnonzero(side)
        drawn = rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(int)]
        users.append(drawn)
        weights.append(np.full(len(drawn), len(rows) / max(1, len(drawn))))
    return np.concatenate(users), np.concatenate(weights)


def as_matrix(features: Features, rows: slice = slice(None)) -> Array:
    return np.array([values[rows] for values in features.values()], np.float32).T


def for_everyone(features: Features, score: Callable[[Array], Array]) -> Array:
    """`score` is given (users, features), a part of them at a time."""
    users = len(next(iter(features.values())))
    return np.concatenate(in_threads(lambda span: score(as_matrix(features, span)), spans(users, CHUNK)))

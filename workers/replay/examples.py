"""Users as they stood on an earlier date, with what became of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from workers.core.matrices import CHUNK, Array, even_sample
from workers.core.parallel import in_threads, spans
from workers.history.btyd import BuyTillYouDie
from workers.history.features import Features, describe
from workers.history.tastes import taste_matrix
from workers.replay.likeness import Likeness
from workers.replay.targets import JoinDateTarget, Target

MAX_POSITIVES = 3000
MAX_NEGATIVES = 9000
MAX_MEMBERS = 2000
MAX_OTHERS = 4000


@dataclass(frozen=True)
class ReplayExamples:
    """A row for each user and cutoff (`back`). Positives are oversampled, and `weight` undoes that."""

    user: Array
    back: Array
    outcome: Array
    weight: Array
    is_member: Array
    # (rows, features)
    features: Array

    @classmethod
    def joined(cls, parts: Sequence["ReplayExamples"]) -> "ReplayExamples":
        names = [field.name for field in fields(cls)]
        return cls(**{name: np.concatenate([getattr(part, name) for part in parts]) for name in names})

    def __getitem__(self, rows: Array) -> "ReplayExamples":
        return ReplayExamples(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def joiners(self) -> int:
        """How many different users had the outcome without being members already."""
        return len(np.unique(self.user[self.outcome & ~self.is_member]))


class ReplaySnapshot:
    """The users as they stood at one cutoff, `back` days before the last. Only the outcome looks past it."""

    def __init__(self, target: Target, back: int, model: BuyTillYouDie | None = None) -> None:
        self.target = target
        self.history = target.history
        self.back = back
        self.known = target.known(back)
        self.members = target.members(back)
        self.model = model or BuyTillYouDie.as_of(self.history, back)
        self._sampled_members = even_sample(np.flatnonzero(self.members & self.known), MAX_MEMBERS)

    @cached_property
    def likeness(self) -> Likeness | None:
        if self.history.catalogue.height < 2 or not self.target.has_seed:
            return None
        sampled_others = even_sample(np.flatnonzero(self.known & ~self.members), MAX_OTHERS)
        others = self.history.of(sampled_others).as_of(self.back)
        members = self.target.tastes_of(self._sampled_members, self.back)
        return Likeness.fit(taste_matrix(members), taste_matrix(others))

    def features(self, users: Array, own_cutoffs: Array | None = None) -> Features:
        then = self.history.of(users).as_of(self.back if own_cutoffs is None else own_cutoffs)
        features = describe(then, self.model) | self.target.extra_features(then, self.model, self.back)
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
    def examples(self) -> ReplayExamples:
        pool = self.known if self.target.learns_from_members else self.known & ~self.members
        users, weight = draw(pool, self.outcome)
        return self._examples(users, weight)

    def training_examples(self) -> ReplayExamples:
        """With joining dates, each joiner is taken on the day before they joined, and the others on those same days."""
        if not isinstance(self.target, JoinDateTarget):
            return self.examples
        known_by_horizon = self.history.known(self.back - self.target.horizon)
        users, weight = draw(known_by_horizon & ~self.members, self.outcome)
        is_wanted = self.outcome[users]
        days_before_joining = self.target.joined[users[is_wanted]].astype(int) + 1
        matched_days = np.resize(days_before_joining, np.count_nonzero(~is_wanted))
        own_cutoffs = np.concatenate([days_before_joining, matched_days])
        was_known = self.history.first_day[users] >= own_cutoffs
        return self._examples(users[was_known], weight[was_known], own_cutoffs[was_known])

    def _examples(self, users: Array, weight: Array, own_cutoffs: Array | None = None) -> ReplayExamples:
        features = as_matrix(self.features(users, own_cutoffs))
        back = np.full(len(users), self.back)
        return ReplayExamples(users, back, self.outcome[users], weight, self.members[users], features)


def draw(pool: Array, is_wanted: Array) -> tuple[Array, Array]:
    """A sample of the pool, positives first, and how many users each sampled one stands for."""
    users = []
    weights = []
    for side, most in ((pool & is_wanted, MAX_POSITIVES), (pool & ~is_wanted, MAX_NEGATIVES)):
        rows = np.flatnonzero(side)
        evenly_spaced = np.linspace(0, len(rows) - 1, min(most, len(rows)))
        drawn = rows[evenly_spaced.round().astype(int)]
        users.append(drawn)
        weights.append(np.full(len(drawn), len(rows) / max(1, len(drawn))))
    return np.concatenate(users), np.concatenate(weights)


def as_matrix(features: Features, rows: slice = slice(None)) -> Array:
    return np.array([values[rows] for values in features.values()], np.float32).T


def for_everyone(features: Features, score: Callable[[Array], Array]) -> Array:
    """Score all users, by calling `score` on one (users, features) chunk at a time."""
    users = len(next(iter(features.values())))
    return np.concatenate(in_threads(lambda span: score(as_matrix(features, span)), spans(users, CHUNK)))

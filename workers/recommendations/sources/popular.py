"""What many have liked lately. It is all that a newcomer gets, and it fills any list that is short."""

from pathlib import Path

import numpy as np

from workers.core.manifest import Summary
from workers.core.matrices import Array
from workers.features import DAY
from workers.recommendations.answers import Answer, ItemScores
from workers.recommendations.interactions import Interactions, UserHistory

HALF_LIFE = 14 * DAY


def fit(out: Path, interactions: Interactions) -> Summary:
    """Nothing is saved: popularity is counted afresh from the latest events."""
    return {}


def decayed_likes(interactions: Interactions, half_life: float) -> Array:
    """For each item, its share of all likes, the older counting less."""
    weights = 0.5 ** ((interactions.end - interactions.liked.time).clip(0) / half_life)
    return np.bincount(interactions.liked.item, weights / weights.sum(), interactions.size)


class Popular(ItemScores):
    def __init__(self, values: Array) -> None:
        self.values = values
        self.order = np.argsort(-values, kind="stable")

    def best(self, count: int, allowed: Array) -> Array:
        return self.order[allowed[self.order]][:count]


class Model:
    def __init__(self, folder: Path, interactions: Interactions) -> None:
        self.popular = Popular(decayed_likes(interactions, HALF_LIFE))

    def ask(self, user: UserHistory) -> dict[str, Answer]:
        return {"popular": self.popular}

"""What many have liked lately. It is all that a newcomer gets, and it fills any list that is short."""

from pathlib import Path

import numpy as np

from workers.core.manifest import Summary
from workers.core.matrices import Array
from workers.features import DAY
from workers.recommendations.answers import Answer, Scored
from workers.recommendations.ground import Ground, Visitor

HALF_LIFE = 14 * DAY


def fit(out: Path, ground: Ground) -> Summary:
    """Nothing is kept: it follows each load."""
    return {}


def faded_likes(ground: Ground, half_life: float) -> Array:
    """For each item, its share of all likes, the older counting less."""
    weights = 0.5 ** ((ground.end - ground.liked.time).clip(0) / half_life)
    return np.bincount(ground.liked.item, weights / weights.sum(), ground.size)


class Popular(Scored):
    def __init__(self, values: Array) -> None:
        self.values = values
        self.order = np.argsort(-values, kind="stable")

    def best(self, count: int, allowed: Array) -> Array:
        return self.order[allowed[self.order]][:count]


class Sources:
    def __init__(self, folder: Path, ground: Ground) -> None:
        self.popular = Popular(faded_likes(ground, HALF_LIFE))

    def ask(self, visitor: Visitor) -> dict[str, Answer]:
        return {"popular": self.popular}

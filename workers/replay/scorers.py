"""The members of a replay's blend: two learnt models, and the plain sorts that they must not fall behind."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from workers.core.matrices import Array
from workers.replay.dates import FADING
from workers.replay.examples import Examples
from workers.replay.models import Linear, Trees

# What a spreadsheet could sort by: each one's feature, and its name in a sentence.
SORTS = {
    "spend": "spend",
    "purchase recency": "latest purchase",
    "purchase days": "days with a purchase",
    "recency": "latest activity",
    "active days": "active days",
    "defining amount 0": "the seed's own measure",
}
# Other features that rank users by themselves.
MODELLED = ("expected days", "expected spend", "modelled chance 0", "likeness")

Scorer = Callable[[Array], Array]


@dataclass(frozen=True)
class OneFeature:
    """A feature, scaled to a log odds."""

    column: int
    model: Linear

    def __call__(self, features: Array) -> Array:
        return self.model(features[:, [self.column]])


def fit_scorers(examples: Examples, names: list[str]) -> dict[str, Scorer]:
    """`names` are those of the features."""
    given = (examples.outcome, *weights_and_offsets(examples))
    scorers: dict[str, Scorer] = {
        "logistic": Linear.fit(examples.features, *given),
        "xgboost": Trees(examples.features, *given),
    }
    for column, name in enumerate(names):
        if name in SORTS or name in MODELLED:
            scorers[name] = OneFeature(column, Linear.fit(examples.features[:, [column]], *given, l2=1))
    return scorers


def weights_and_offsets(examples: Examples) -> tuple[Array, Array]:
    """Later dates count for more. Each has its own base rate, so that a season is not taken for a trait."""
    date = np.unique(examples.back, return_inverse=True)[1]
    rates = (np.bincount(date, examples.outcome) + 0.5) / (np.bincount(date) + 1)
    return FADING**date, logit(rates)[date]


def scores_by(scorers: dict[str, Scorer], features: Array) -> Array:
    """(rows, scorers)"""
    return np.column_stack([scorer(features) for scorer in scorers.values()])

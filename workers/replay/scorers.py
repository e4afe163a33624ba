"""The members of a replay's blend: two learnt models, and the plain sorts that they must not fall behind."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from workers.core.matrices import Array
from workers.replay.dates import CUTOFF_DECAY
from workers.replay.examples import ReplayExamples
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

ScoreFunction = Callable[[Array], Array]


@dataclass(frozen=True)
class OneFeature:
    """A feature, scaled to a log odds."""

    column: int
    model: Linear

    def __call__(self, features: Array) -> Array:
        return self.model(features[:, [self.column]])


def fit_scorers(examples: ReplayExamples, names: list[str]) -> dict[str, ScoreFunction]:
    """Fit each member of the blend. `names` are the names of the examples' features."""
    outcome = examples.outcome
    weights, offsets = weights_and_offsets(examples)
    scorers: dict[str, ScoreFunction] = {
        "logistic": Linear.fit(examples.features, outcome, weights, offsets),
        "xgboost": Trees(examples.features, outcome, weights, offsets),
    }
    for column, name in enumerate(names):
        if name in SORTS or name in MODELLED:
            model = Linear.fit(examples.features[:, [column]], outcome, weights, offsets, l2=1)
            scorers[name] = OneFeature(column, model)
    return scorers


def weights_and_offsets(examples: ReplayExamples) -> tuple[Array, Array]:
    """Each example's training weight, and the log odds of its cutoff's base rate.

    Later cutoffs weigh more. The offset keeps a good season from being mistaken for a trait of the users.
    """
    _, cutoff_index = np.unique(examples.back, return_inverse=True)
    positives = np.bincount(cutoff_index, examples.outcome)
    smoothed_rates = (positives + 0.5) / (np.bincount(cutoff_index) + 1)
    return CUTOFF_DECAY**cutoff_index, logit(smoothed_rates)[cutoff_index]


def scores_by(scorers: dict[str, ScoreFunction], features: Array) -> Array:
    """A (rows, scorers) matrix of scores."""
    return np.column_stack([scorer(features) for scorer in scorers.values()])

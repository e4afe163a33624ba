"""Non-negative weights for a sum of scorers, fitted on held-out scores and pulled toward a prior."""

import numpy as np

from workers.core.descent import descend, sigmoid, softplus
from workers.core.matrices import Array

# How many wanted people's evidence it takes to move a weight by about the whole of the prior.
PULL = 40.0


def fit_weights(scores: Array, is_wanted: Array, training: Array, prior: Array, pull: float | None = None) -> Array:
    """Weights that sum to one, by a logistic regression of the wanted against the others.

    `training` weighs the rows, and sums to one on either side.
    """
    sign = np.where(is_wanted, 1.0, -1.0)
    evidence = 1 / np.square(training[is_wanted]).sum()
    stiffness = (PULL if pull is None else pull) / evidence

    def loss(fitted: Array) -> tuple[float, Array]:
        intercept = fitted[0]
        scale = fitted[1]
        weights = fitted[2:]
        summed = scores @ weights
        margins = sign * (intercept + scale * summed)
        errors = -training * sign * sigmoid(-margins)
        total = training @ softplus(-margins) + stiffness * np.square(weights - prior).sum() / 2
        slopes = scale * (errors @ scores) + stiffness * (weights - prior)
        return total, np.concatenate([[errors.sum(), errors @ summed], slopes])

    weights = descend(loss, np.r_[0, 1, prior], 60, lowest=np.r_[-np.inf, 0.1, 0 * prior])[2:]
    return weights / weights.sum() if weights.any() else prior

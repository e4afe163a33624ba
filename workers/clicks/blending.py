"""Weights for several models' logits, fitted on outcomes that none of them learnt from."""

import numpy as np
from scipy.optimize import minimize, minimize_scalar

from workers.core.matrices import Array
from workers.core.metrics import log_loss

# A model with less of the blend than this is not worth running.
MIN_WEIGHT = 0.1
# The pull toward even weights, so that a small log does not pick by chance.
PULL = 5
# The weight of the newcomers' model where the log has none to fit it on. Some of the other models evens out its noise.
NEWCOMERS_PRIOR = 0.75


def blend_weights(logits: dict[str, Array], outcomes: Array, rescale: bool = False) -> dict[str, float]:
    """They sum to one, unless they may also mend the logits' scale."""
    columns = np.column_stack(list(logits.values())).astype(float)
    even = np.full(len(logits), 1 / len(logits))

    def loss(fitted: Array) -> float:
        return log_loss(outcomes, columns @ fitted[1:] + fitted[0]) + PULL * np.square(fitted[1:] - even).sum() / len(
            outcomes
        )

    found = minimize(loss, np.r_[0, even], bounds=[(None, None), *[(1e-6, None)] * len(even)]).x[1:]
    shares = found * (found >= MIN_WEIGHT * found.sum())
    shares *= (found.sum() if rescale else 1) / shares.sum()
    return {name: float(share) for name, share in zip(logits, shares, strict=True) if share}


def newcomers_weight(others: Array, theirs: Array, outcomes: Array) -> float:
    """The weight of the newcomers' model, from the logits of newcomers' rows."""
    if not len(outcomes):
        return NEWCOMERS_PRIOR

    def loss(weight: float) -> float:
        mixed = (1 - weight) * others + weight * theirs
        return log_loss(outcomes, mixed) + PULL * (weight - NEWCOMERS_PRIOR) ** 2 / len(outcomes)

    return round(float(minimize_scalar(loss, bounds=(0, 1)).x), 3)

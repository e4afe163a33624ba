"""Weights for several models' logits, fitted on outcomes that none of the models was trained on."""

import numpy as np
from scipy.optimize import minimize_scalar

from workers.core.matrices import Array
from workers.core.metrics import log_loss
from workers.core.stacking import fit_blend

# A model with a smaller share of the blend than this is not worth running.
MIN_SHARE = 0.1
# The L2 penalty around the prior weights, which keeps a small log from picking a model by chance.
PRIOR_PENALTY = 5
# The weight of the newcomers' model where the log has none to fit it on. Some of the other models evens out its noise.
NEWCOMERS_PRIOR = 0.75


def blend_weights(logits: dict[str, Array], outcomes: Array, rescale: bool = False) -> dict[str, float]:
    """The weight of each model that is worth running.

    The weights sum to one. With `rescale` they keep their fitted sum, which corrects the scale of the logits.
    """
    columns = np.column_stack(list(logits.values()))
    prior = np.full(len(logits), 1 / len(logits))
    row_weights = np.full(len(outcomes), 1 / len(outcomes))
    l2 = 2 * PRIOR_PENALTY / len(outcomes)
    fitted = fit_blend(columns, outcomes, row_weights, prior, l2=l2, fit_scale=False)
    # Where no model predicts anything, all are kept with equal weights.
    fitted = np.maximum(fitted, 1e-6)
    weights = np.where(fitted >= MIN_SHARE * fitted.sum(), fitted, 0)
    total = fitted.sum() if rescale else 1
    weights *= total / weights.sum()
    return {name: float(weight) for name, weight in zip(logits, weights, strict=True) if weight}


def newcomers_weight(others: Array, theirs: Array, outcomes: Array) -> float:
    """The weight of the newcomers' model, given its logits (`theirs`) and the other models' on newcomers' rows."""
    if not len(outcomes):
        return NEWCOMERS_PRIOR

    def loss(weight: float) -> float:
        mixed = (1 - weight) * others + weight * theirs
        return log_loss(outcomes, mixed) + PRIOR_PENALTY * (weight - NEWCOMERS_PRIOR) ** 2 / len(outcomes)

    return round(float(minimize_scalar(loss, bounds=(0, 1)).x), 3)

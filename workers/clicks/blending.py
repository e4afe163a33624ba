"""How much the newcomers' model counts, fitted on outcomes that no model was trained on."""

from scipy.optimize import minimize_scalar

from workers.core.matrices import Array
from workers.core.metrics import log_loss
from workers.core.stacking import PRIOR_PENALTY

# The weight of the newcomers' model where the log has none to fit it on. Some of the other models evens out its noise.
NEWCOMERS_PRIOR = 0.75


def newcomers_weight(others: Array, theirs: Array, outcomes: Array) -> float:
    """The weight of the newcomers' model, given its logits (`theirs`) and the other models' on newcomers' rows."""
    if not len(outcomes):
        return NEWCOMERS_PRIOR

    def loss(weight: float) -> float:
        mixed = (1 - weight) * others + weight * theirs
        return log_loss(outcomes, mixed) + PRIOR_PENALTY * (weight - NEWCOMERS_PRIOR) ** 2 / len(outcomes)

    return round(float(minimize_scalar(loss, bounds=(0, 1)).x), 3)

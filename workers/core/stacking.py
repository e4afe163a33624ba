"""Fit the weights of a blend: a non-negative sum of several models' held-out scores."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from workers.core.matrices import Array

# The number of positives that it takes to move a weight by about the whole of the prior.
PRIOR_STRENGTH = 40.0
MIN_SCALE = 0.1
MAX_ITERATIONS = 60


def fit_blend(scores: Array, labels: Array, row_weights: Array, prior: Array, *, l2: float, fit_scale: bool) -> Array:
    """A non-negative weight for each column of `scores`, by logistic regression with an L2 penalty around `prior`.

    With `fit_scale`, the sum is multiplied by an unpenalised factor, for scores that are not log odds already.
    """
    scores = scores.astype(float)
    signs = np.where(labels > 0, 1.0, -1.0)

    def loss_and_gradient(parameters: Array) -> tuple[float, Array]:
        intercept, scale = parameters[:2]
        weights = parameters[2:]
        blended = scores @ weights
        margins = signs * (intercept + scale * blended)
        loss = row_weights @ np.logaddexp(0, -margins) + l2 * np.square(weights - prior).sum() / 2
        residuals = -row_weights * signs * expit(-margins)
        weights_gradient = scale * (residuals @ scores) + l2 * (weights - prior)
        return loss, np.concatenate([[residuals.sum(), residuals @ blended], weights_gradient])

    intercept_bounds = (None, None)
    scale_bounds = (MIN_SCALE, None) if fit_scale else (1, 1)
    bounds = [intercept_bounds, scale_bounds, *[(0, None)] * len(prior)]
    start = np.concatenate([[0, 1], prior])
    options = {"maxiter": MAX_ITERATIONS}
    fitted = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return fitted.x[2:]


def ranking_weights(
    scores: Array, is_positive: Array, row_weights: Array, prior: Array, prior_strength: float = PRIOR_STRENGTH
) -> Array:
    """Blend weights that sum to one, for scores of which only the order matters.

    `row_weights` must sum to one over the positives, and to one over the negatives.
    """
    effective_positives = 1 / np.square(row_weights[is_positive]).sum()
    l2 = prior_strength / effective_positives
    weights = fit_blend(scores, is_positive, row_weights, prior, l2=l2, fit_scale=True)
    if not weights.any():
        return prior
    return weights / weights.sum()


# A model with a smaller share of the blend than this is not worth running.
MIN_SHARE = 0.1


# The L2 penalty around the prior weights, which keeps a small log from picking a model by chance.
PRIOR_PENALTY = 5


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

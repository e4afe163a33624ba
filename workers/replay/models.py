"""The two kinds of model that a replay fits. Both give a log odds or a log mean, beyond each row's `offset`."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit

from workers.core.matrices import Array

Family = Literal["logistic", "poisson"]
L2 = 50.0
# Features are clipped to this many standard deviations, since a linear model extrapolates badly.
MAX_Z_SCORE = 6.0
MAX_NEWTON_STEPS = 25
# Bounds on how far one step moves any row's prediction. A long step overshoots where the outcome is rare or skewed.
MAX_MARGIN_CHANGE = 3
CONVERGED_MARGIN_CHANGE = 0.02


@dataclass(frozen=True)
class Linear:
    """A generalised linear model with an L2 penalty, fitted by Newton's method. scikit-learn's take no offset."""

    centre: Array
    spread: Array
    coefficients: Array
    intercept: float

    @classmethod
    def fit(
        cls,
        features: Array,
        outcome: Array,
        weight: Array,
        offset: Array | float,
        family: Family = "logistic",
        l2: float = L2,
    ) -> "Linear":
        centre = features.mean(axis=0)
        spread = features.std(axis=0)
        # An infinite spread turns a constant feature into zeros.
        spread = np.where(spread > 1e-4, spread, np.float32(np.inf))
        design = np.column_stack([np.ones(len(features), np.float32), _standardise(features, centre, spread)])
        # The intercept comes first, and is all but unpenalised.
        penalty = np.diag([1e-6, *[l2] * len(centre)])
        fitted = np.zeros(design.shape[1], np.float32)
        for _ in range(MAX_NEWTON_STEPS):
            margin = offset + design @ fitted
            if family == "logistic":
                mean = expit(margin)
                variance = mean * (1 - mean)
            else:
                mean = np.exp(margin)
                variance = mean
            gradient = design.T @ (weight * (outcome - mean)).astype(np.float32) - penalty @ fitted
            scaled = design * np.sqrt(weight * variance).astype(np.float32)[:, None]
            hessian = scaled.T @ scaled + penalty
            step = np.linalg.solve(hessian, gradient).astype(np.float32)
            change = np.abs(design @ step).max()
            fitted += step * min(1, MAX_MARGIN_CHANGE / max(change, 1e-9))
            if change < CONVERGED_MARGIN_CHANGE:
                break
        return cls(centre, spread, fitted[1:], float(fitted[0]))

    def __call__(self, features: Array) -> Array:
        return _standardise(features, self.centre, self.spread) @ self.coefficients + self.intercept


class Trees:
    """XGBoost. Its trees are shallow, since one user on many dates is little more than one example."""

    ROUNDS = 60
    MAX_LEAF_WEIGHT = 15
    PARAMETERS = {
        "objective": "binary:logistic",
        "max_depth": 3,
        "eta": 0.1,
        "subsample": 0.6,
        "colsample_bytree": 0.4,
        "max_bin": 32,
        "base_score": 0.5,
        "nthread": 1,
    }

    def __init__(self, features: Array, outcome: Array, weight: Array, offset: Array) -> None:
        import xgboost

        data = xgboost.QuantileDMatrix(features, outcome, weight=weight, base_margin=offset, max_bin=32, nthread=1)
        # A leaf needs less evidence where there is little in all.
        min_child_weight = float(np.clip(weight[outcome].sum() / 50, 1, self.MAX_LEAF_WEIGHT))
        self.booster = xgboost.train({**self.PARAMETERS, "min_child_weight": min_child_weight}, data, self.ROUNDS)

    def __call__(self, features: Array) -> Array:
        return self.booster.inplace_predict(np.ascontiguousarray(features), predict_type="margin")


def _standardise(features: Array, centre: Array, spread: Array) -> Array:
    return ((features - centre) / spread).clip(-MAX_Z_SCORE, MAX_Z_SCORE)

"""The two kinds of model that a replay fits. Both give a log odds or a log mean, beyond each row's `offset`."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit

from workers.core.matrices import Array

Family = Literal["logistic", "poisson"]
L2 = 50.0
# In standard deviations. Beyond them, a line that was fitted on ordinary users is not to be trusted.
REACH = 6.0


@dataclass(frozen=True)
class Linear:
    """A generalised linear model with an L2 penalty, fitted by Newton's method."""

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
        spread = np.where(spread > 1e-4, spread, np.float32(np.inf))
        design = np.column_stack([np.ones(len(features), np.float32), _standard(features, centre, spread)])
        penalty = np.diag([1e-6, *[l2] * len(centre)])
        fitted = np.zeros(design.shape[1], np.float32)
        for _ in range(25):
            margin = offset + design @ fitted
            mean = expit(margin) if family == "logistic" else np.exp(margin)
            variance = mean * (1 - mean) if family == "logistic" else mean
            gradient = design.T @ (weight * (outcome - mean)).astype(np.float32) - penalty @ fitted
            scaled = design * np.sqrt(weight * variance).astype(np.float32)[:, None]
            step = np.linalg.solve(scaled.T @ scaled + penalty, gradient).astype(np.float32)
            # A long step overshoots where the outcome is rare or lopsided.
            change = np.abs(design @ step).max()
            fitted += step * min(1, 3 / max(change, 1e-9))
            if change < 0.02:
                break
        return cls(centre, spread, fitted[1:], float(fitted[0]))

    def __call__(self, features: Array) -> Array:
        return _standard(features, self.centre, self.spread) @ self.coefficients + self.intercept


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
        least = float(np.clip(weight[outcome].sum() / 50, 1, self.MAX_LEAF_WEIGHT))
        self.booster = xgboost.train({**self.PARAMETERS, "min_child_weight": least}, data, self.ROUNDS)

    def __call__(self, features: Array) -> Array:
        return self.booster.inplace_predict(np.ascontiguousarray(features), predict_type="margin")


def _standard(features: Array, centre: Array, spread: Array) -> Array:
    return ((features - centre) / spread).clip(-REACH, REACH)

"""Ways to score likeness to a seed. Each fits a model per fold, and none wins everywhere."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl
import scipy.sparse as sp
from scipy.optimize import minimize
from scipy.special import expit

from workers.expansion.examples import FOLDS, Examples
from workers.expansion.space import COLUMNAR, Space
from workers.matrices import Array, Sparse, holders, tally


class Model(Protocol):
    def by_fold(self, rows: Array) -> Array:
        """(rows, folds) scores."""

    def everyone(self) -> Array:
        """Each user's mean score over the folds' models."""


@dataclass(frozen=True)
class Linear:
    features: Array | Sparse
    coefficients: Array  # (features, folds)

    def by_fold(self, rows: Array) -> Array:
        return self.features[rows] @ self.coefficients

    def everyone(self) -> Array:
        return self.features @ self.coefficients.mean(axis=1)


@dataclass(frozen=True)
class Scored:
    scores: Array  # (users, folds)

    def by_fold(self, rows: Array) -> Array:
        return self.scores[rows]

    def everyone(self) -> Array:
        return self.scores.mean(axis=1)


def centroid(features: Array | Sparse, examples: Examples, away: float = 1.0) -> Linear:
    """Toward the seed's mean, and this far away from the others'."""
    pull = np.where(examples.is_seed, 1, -away).astype(np.float32)
    return Linear(features, features[examples.rows].T @ (examples.training * pull[:, None]))


def logistic(features: Array | Sparse, examples: Examples, freedom: float) -> Linear:
    """L2 logistic regression of the seed against the others, all folds in one optimisation."""
    known = features[examples.rows]
    used = np.flatnonzero(holders(known) > 1) if sp.issparse(known) else np.arange(known.shape[1])
    known, sign = known[:, used], np.where(examples.is_seed, 1, -1).astype(np.float32)[:, None]
    weights = examples.training / 2

    def loss(flat: Array) -> tuple[float, Array]:
        fitted = flat.reshape(-1, FOLDS).astype(np.float32)
        intercepts, slopes = fitted[0], fitted[1:]
        margins = sign * (known @ slopes + intercepts)
        errors = -weights * sign * expit(-margins)
        total = (weights * np.logaddexp(0, -margins)).sum() + np.square(slopes).sum() / (2 * freedom)
        return float(total), np.vstack([errors.sum(axis=0), known.T @ errors + slopes / freedom]).ravel().astype(float)

    found = minimize(loss, np.zeros((len(used) + 1) * FOLDS), jac=True, method="L-BFGS-B", options={"maxiter": 25})
    coefficients = np.zeros((features.shape[1], FOLDS), np.float32)
    coefficients[used] = found.x.reshape(-1, FOLDS)[1:]
    return Linear(features, coefficients)


class Trees:
    """XGBoost, on the columns of profiles and activity and the strongest directions of everything."""

    PARAMETERS = {
        "objective": "binary:logistic",
        "max_depth": 3,
        "eta": 0.15,
        "subsample": 0.7,
        "colsample_bytree": 0.4,
        "max_bin": 32,
        "min_child_weight": 2,
        "nthread": 1,
    }

    def __init__(self, space: Space, examples: Examples) -> None:
        import xgboost

        self.columns = [part for (block, _), part in space.parts.items() if block in COLUMNAR]
        self.columns.append(space.whitened[:, :32])
        known, seeds = self._features(examples.rows), examples.is_seed.sum()
        # A seed member counts as one row, and so does each of the others.
        sizes = np.where(examples.is_seed, seeds, len(known) - seeds)
        data, self.boosters = xgboost.DMatrix(known, examples.is_seed), []
        for weights in examples.training.T:
            data.set_weight(weights * sizes)
            self.boosters.append(xgboost.train(self.PARAMETERS, data, 40))

    def _features(self, rows: Array | slice) -> Array:
        return np.hstack([part[rows] for part in self.columns])

    def by_fold(self, rows: Array | slice) -> Array:
        features = self._features(rows)
        return np.column_stack([booster.inplace_predict(features, predict_type="margin") for booster in self.boosters])

    def everyone(self) -> Array:
        starts = range(0, len(self.columns[0]), 100_000)
        return np.concatenate([self.by_fold(slice(start, start + 100_000)).mean(axis=1) for start in starts])


def personalised_pagerank(graph: Sparse, restart: Array, damping: float = 0.85, rounds: int = 12) -> Array:
    """(users, columns of `restart`): where a walker is, who keeps starting again from there."""
    degree, mass = np.maximum(graph.sum(axis=1), 1e-9)[:, None], restart
    for _ in range(rounds):
        mass = (1 - damping) * restart + damping * (graph @ (mass / degree))
    return mass


def pagerank(space: Space, examples: Examples) -> Scored | None:
    if space.graph is None or not space.graph.nnz:
        return None
    seeds = examples.rows[examples.is_seed]
    place = tally(seeds, np.arange(len(seeds)), 1, (space.users, len(seeds)))
    mass = personalised_pagerank(space.graph, place @ examples.training[examples.is_seed])
    degree = space.graph.sum(axis=1)[:, None]
    # Over what any walker would bring, or hubs would win whatever the seed.
    return Scored(np.log(0.1 + mass * degree.sum() / np.maximum(degree, 1e-9)))


def breadth(space: Space, examples: Examples) -> Linear:
    """Busy users, or quiet ones if the seed is quiet."""
    busy = np.log1p(space.breadth)[:, None]
    return Linear(busy, np.sign(centroid(busy, examples).coefficients))


def own_inputs(space: Space, examples: Examples) -> Linear | None:
    if not space.inputs.nnz:
        return None
    # Only half way from the others: what is popular with all is still some sign of a good customer.
    model = centroid(space.inputs, examples)
    popular = centroid(space.inputs, examples, away=0.5).coefficients
    bags = space.where(pl.col("block") == "behaviour")[:, None]
    return Linear(space.inputs, np.where(bags, popular, model.coefficients))


@dataclass(frozen=True)
class Scorer:
    title: str
    # Its weight before held-out seeds have had their say.
    prior: float
    fit: Callable[[Space, Examples], Model | None]


SCORERS = {
    "cosine": Scorer("Cosine", 0.5, lambda space, examples: centroid(space.vectors, examples)),
    "whitened": Scorer("Whitened cosine", 1.0, lambda space, examples: centroid(space.whitened, examples)),
    "logistic": Scorer("Logistic regression", 1.0, lambda space, examples: logistic(space.whitened, examples, 100)),
    "sparse_cosine": Scorer("Cosine on the inputs", 0.6, own_inputs),
    "sparse_logistic": Scorer(
        "Logistic regression on the inputs",
        1.0,
        lambda space, examples: logistic(space.inputs, examples, 100) if space.inputs.nnz else None,
    ),
    "xgboost": Scorer("XGBoost", 0.2, Trees),
    "pagerank": Scorer("Personalised PageRank", 0.2, pagerank),
    "breadth": Scorer("Breadth of activity", 0.0, breadth),
}

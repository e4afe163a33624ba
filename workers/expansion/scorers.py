"""Ways to score likeness to a seed. Each fits a model per fold, and none wins everywhere."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl
import scipy.sparse as sp

from workers.core.descent import descend, sigmoid, softplus
from workers.core.matrices import Array, Sparse, holders, tally
from workers.expansion.examples import FOLDS, Examples
from workers.fusion.computed import Computed, for_everyone
from workers.fusion.space import COLUMNAR, Space

Features = Array | Sparse | Computed
# The links that one round of PageRank may follow.
PUSH_BUDGET = 1_000_000


class Model(Protocol):
    def by_fold(self, rows: Array) -> Array:
        """(rows, folds) scores."""

    def everyone(self) -> Array | None:
        """Each user's mean score over the folds' models, or None where that is too dear."""


@dataclass(frozen=True)
class Linear:
    features: Features
    coefficients: Array  # (features, folds)

    def by_fold(self, rows: Array) -> Array:
        return self.features[rows] @ self.coefficients

    def everyone(self) -> Array | None:
        if isinstance(self.features, Computed):
            return None
        return for_everyone(self.features, self.coefficients @ np.full(FOLDS, 1 / FOLDS, np.float32))


@dataclass(frozen=True)
class Scored:
    scores: Array  # (users, folds)

    def by_fold(self, rows: Array) -> Array:
        return self.scores[rows]

    def everyone(self) -> Array:
        return self.scores @ np.full(FOLDS, 1 / FOLDS, np.float32)


def centroid(features: Features, examples: Examples) -> Linear:
    """Toward the seed's mean, and away from the others'."""
    pull = np.where(examples.is_seed, 1, -1).astype(np.float32)
    return Linear(features, features[examples.rows].T @ (examples.training * pull[:, None]))


def logistic(features: Features, examples: Examples, inverse_l2: float, usable: Array | bool = True) -> Linear:
    """L2 logistic regression of the seed against the others, all folds in one optimisation."""
    known = features[examples.rows]
    width = known.shape[1]
    used = np.flatnonzero(usable & (holders(known) > 1)) if sp.issparse(known) else np.arange(width)
    known = known[:, used]
    sign = np.where(examples.is_seed, 1, -1).astype(np.float32)[:, None]
    weights = examples.training / 2

    def loss(flat: Array) -> tuple[float, Array]:
        fitted = flat.reshape(-1, FOLDS)
        intercepts = fitted[0]
        slopes = fitted[1:]
        margins = sign * (known @ slopes + intercepts)
        errors = -weights * sign * sigmoid(-margins)
        total = (weights * softplus(-margins)).sum() + np.square(slopes).sum() / (2 * inverse_l2)
        return float(total), np.vstack([errors.sum(axis=0), known.T @ errors + slopes / inverse_l2]).ravel()

    found = descend(loss, np.zeros((len(used) + 1) * FOLDS, np.float32), 25)
    coefficients = np.zeros((width, FOLDS), np.float32)
    coefficients[used] = found.reshape(-1, FOLDS)[1:]
    return Linear(features, coefficients)


class Trees:
    """XGBoost, on the columns of profiles and activity and the strongest directions of everything."""

    COLUMNS = 48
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
        self.whitened = space.whitened
        known = self._features(examples.rows)
        seeds = examples.is_seed.sum()
        # A seed member counts as one row, and so does each of the others.
        sizes = np.where(examples.is_seed, seeds, len(known) - seeds)
        self.boosters = []
        self.chosen = []
        for weights in examples.training.T:
            # Trees cost by the column, so each fold keeps those in which its own part of the seed differs most.
            gaps = np.abs(np.where(examples.is_seed, weights, -weights) @ known) / (known.std(axis=0) + 1e-9)
            self.chosen.append(np.sort(np.argsort(-gaps, kind="stable")[: self.COLUMNS]))
            data = xgboost.DMatrix(known[:, self.chosen[-1]], examples.is_seed, weight=weights * sizes, nthread=1)
            self.boosters.append(xgboost.train(self.PARAMETERS, data, 40))

    def _features(self, rows: Array) -> Array:
        return np.hstack([*(part[rows] for part in self.columns), self.whitened[rows][:, :32]])

    def by_fold(self, rows: Array) -> Array:
        features = self._features(rows)
        return np.column_stack(
            [
                booster.inplace_predict(features.take(chosen, axis=1), predict_type="margin")
                for booster, chosen in zip(self.boosters, self.chosen, strict=True)
            ]
        )

    def everyone(self) -> None:
        return None


def personalised_pagerank(graph: Sparse, degree: Array, restart: Array, rounds: int, damping: float = 0.85) -> Array:
    """(users, columns of `restart`): where a walker is, who keeps starting again from there.

    By local pushes (Andersen, Chung and Lang 2006): in each round, only those with the most per link pass it on.
    """
    settled = np.zeros_like(restart)
    moving = restart.copy()
    links = np.diff(graph.indptr)
    for _ in range(rounds):
        held = moving @ np.ones(moving.shape[1], moving.dtype)
        rows = np.flatnonzero(held)
        if links[rows].sum() > PUSH_BUDGET:
            rows = rows[np.argsort(-held[rows] / degree[rows], kind="stable")]
            rows = np.sort(rows[: 1 + np.searchsorted(np.cumsum(links[rows]), PUSH_BUDGET)])
        pushed = moving[rows]
        settled[rows] += pushed
        moving[rows] = 0
        moving += graph[rows].T @ (damping * pushed / degree[rows, None])
    return (1 - damping) * (settled + moving)


def pagerank(space: Space, examples: Examples) -> Scored | None:
    if space.graph is None or not space.graph.nnz:
        return None
    seeds = examples.rows[examples.is_seed]
    degree = space.degree
    restart = tally(seeds, np.arange(len(seeds)), 1, (space.users, len(seeds))) @ examples.training[examples.is_seed]
    mass = personalised_pagerank(space.graph, degree, restart, rounds=12 if space.graph.nnz <= PUSH_BUDGET else 3)
    # Over what any walker would bring, or hubs would win whatever the seed.
    return Scored(np.log(0.1 + mass * (degree.sum() / degree)[:, None]))


def breadth(space: Space, examples: Examples) -> Linear:
    """Busy users, or quiet ones if the seed is quiet."""
    busy = np.log1p(space.breadth)[:, None]
    return Linear(busy, np.sign(centroid(busy, examples).coefficients))


def own_inputs(space: Space, examples: Examples) -> Linear | None:
    if not space.inputs.nnz:
        return None
    # Only half way from the others: what is popular with all is still some sign of a good customer.
    known = space.inputs[examples.rows].T
    bags = space.where(pl.col("block") == "behaviour")
    seed, others = (known @ (examples.training * side[:, None]) for side in (examples.is_seed, ~examples.is_seed))
    return Linear(space.inputs, seed - others * np.where(bags, np.float32(0.5), np.float32(1))[:, None])


@dataclass(frozen=True)
class Scorer:
    title: str
    # Its weight before held-out seeds have had their say.
    prior: float
    fit: Callable[[Space, Examples], Model | None]


# They are fitted side by side, so the slowest starts first.
SCORERS = {
    "xgboost": Scorer("XGBoost", 0.2, Trees),
    "cosine": Scorer("Cosine", 0.5, lambda space, examples: centroid(space.vectors, examples)),
    "whitened": Scorer("Whitened cosine", 1.0, lambda space, examples: centroid(space.whitened, examples)),
    "logistic": Scorer("Logistic regression", 1.0, lambda space, examples: logistic(space.whitened, examples, 100)),
    "sparse_cosine": Scorer("Cosine on the inputs", 0.6, own_inputs),
    "sparse_logistic": Scorer(
        "Logistic regression on the inputs",
        1.0,
        lambda space, examples: logistic(space.inputs, examples, 100) if space.inputs.nnz else None,
    ),
    "pagerank": Scorer("Personalised PageRank", 0.2, pagerank),
    "breadth": Scorer("Breadth of activity", 0.0, breadth),
}

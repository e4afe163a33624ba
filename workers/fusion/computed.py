"""Dense features that are worked out only for the users who are asked about."""

import threading
from collections.abc import Callable

import numpy as np

from workers.core.array_files import scanned
from workers.core.matrices import Array, Sparse, product
from workers.core.parallel import in_threads, spans

CHUNK = 2048


class Computed:
    def __init__(self, compute: Callable[[Array], Array], users: int) -> None:
        self._compute = compute
        self.users = users
        # Scorers ask for the very same rows, one after another.
        self._last = threading.local()

    def __getitem__(self, rows: Array) -> Array:
        if getattr(self._last, "rows", None) is not rows:
            self._last.features = self._compute(rows)
            self._last.rows = rows
        return self._last.features

    def then(self, change: Callable[[Array], Array]) -> "Computed":
        return Computed(lambda rows: change(self[rows]), self.users)

    def columns(self, start: int, stop: int) -> "Computed":
        return self.then(lambda features: features[:, start:stop])


def in_chunks(function: Callable[[Array], Array], rows: Array) -> Array:
    return np.concatenate(in_threads(lambda span: function(rows[span]), spans(len(rows), CHUNK)))


def for_everyone(features: Array | Sparse | Computed, coefficients: Array) -> Array:
    """`features @ coefficients`, on all cores."""
    if isinstance(features, Computed):
        return in_chunks(lambda rows: features[rows] @ coefficients, np.arange(features.users))
    if isinstance(features, np.ndarray):
        return scanned(features, coefficients)
    return product(features, coefficients)

"""node2vec's biased walks (Grover and Leskovec 2016), compiled, over a CSR matrix.

From `here`, having come from `previous`, a step's chance is its edge's weight times 1/p to go back,
1 to a neighbour of `previous`, and 1/q to anyone else. Steps are drawn by rejection, which needs no
table per pair of edges.
"""

import numba
import numpy as np

from workers.core.matrices import Array, Sparse


def walk(graph: Sparse, starts: Array, length: int, p: float, q: float, random_state: int = 0) -> Array:
    """A row of nodes per start. Every node must have a neighbour."""
    graph.sort_indices()
    cumulative = np.concatenate([[0], np.cumsum(graph.data, dtype=np.float64)])
    return _walk(graph.indptr, graph.indices, cumulative, starts, length, 1 / p, 1 / q, random_state)


@numba.njit(nogil=True, cache=True)
def _walk(
    indptr: Array, indices: Array, cumulative: Array, starts: Array, length: int, back: float, out: float, seed: int
) -> Array:
    np.random.seed(seed)  # noqa: NPY002 - numba's own generator
    walks = np.empty((len(starts), length), np.int32)
    ceiling = max(back, 1.0, out)
    for row in range(len(starts)):
        walks[row, 0] = starts[row]
        for step in range(1, length):
            here = walks[row, step - 1]
            low = indptr[here]
            high = indptr[here + 1]
            while True:
                point = cumulative[low] + np.random.random() * (cumulative[high] - cumulative[low])  # noqa: NPY002
                candidate = indices[_last_at_most(cumulative, low, high, point)]
                if step == 1 or (back == 1 and out == 1):
                    break
                previous = walks[row, step - 2]
                nearest = indices[_last_at_most(indices, indptr[previous], indptr[previous + 1], candidate)]
                bias = back if candidate == previous else 1.0 if nearest == candidate else out
                if np.random.random() * ceiling < bias:  # noqa: NPY002
                    break
            walks[row, step] = candidate
    return walks


@numba.njit(inline="always")
def _last_at_most(ascending: Array, low: int, high: int, value: float) -> int:
    while high - low > 1:
        middle = (low + high) // 2
        if ascending[middle] <= value:
            low = middle
        else:
            high = middle
    return low

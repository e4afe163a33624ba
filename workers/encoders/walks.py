"""node2vec's biased walks (Grover and Leskovec 2016), compiled, over a CSR matrix.

From `here`, having come from `previous`, a step's chance is its edge's weight times 1/p to go back,
1 to a neighbour of `previous`, and 1/q to anyone else. Steps are drawn by rejection sampling, which
needs no table per pair of edges. benchmarks/node2vec.py times node2vec beside PecanPy and fastnode2vec.
"""

import numba
import numpy as np

from workers.core.matrices import Array, Sparse


def walk(graph: Sparse, starts: Array, length: int, p: float, q: float, random_state: int = 0) -> Array:
    """(starts, length): the nodes of one walk from each start. Every node must have a neighbour."""
    graph.sort_indices()
    cumulative_weights = np.concatenate([[0], np.cumsum(graph.data, dtype=np.float64)])
    return _walk(graph.indptr, graph.indices, cumulative_weights, starts, length, 1 / p, 1 / q, random_state)


@numba.njit(nogil=True, cache=True)
def _walk(
    indptr: Array,
    indices: Array,
    cumulative_weights: Array,
    starts: Array,
    length: int,
    return_bias: float,
    outward_bias: float,
    random_state: int,
) -> Array:
    np.random.seed(random_state)  # noqa: NPY002 - numba's own generator
    walks = np.empty((len(starts), length), np.int32)
    max_bias = max(return_bias, 1.0, outward_bias)
    is_unbiased = return_bias == 1 and outward_bias == 1
    for row in range(len(starts)):
        walks[row, 0] = starts[row]
        for step in range(1, length):
            here = walks[row, step - 1]
            low = indptr[here]
            high = indptr[here + 1]
            total_weight = cumulative_weights[high] - cumulative_weights[low]
            while True:
                # Draw a neighbour by its edge's weight, and accept it in proportion to its bias.
                point = cumulative_weights[low] + np.random.random() * total_weight  # noqa: NPY002
                candidate = indices[_last_at_most(cumulative_weights, low, high, point)]
                if step == 1 or is_unbiased:
                    break
                previous = walks[row, step - 2]
                if candidate == previous:
                    bias = return_bias
                elif _has_edge(indptr, indices, previous, candidate):
                    bias = 1.0
                else:
                    bias = outward_bias
                if np.random.random() * max_bias < bias:  # noqa: NPY002
                    break
            walks[row, step] = candidate
    return walks


@numba.njit(inline="always")
def _has_edge(indptr: Array, indices: Array, source: int, target: int) -> bool:
    position = _last_at_most(indices, indptr[source], indptr[source + 1], target)
    return indices[position] == target


@numba.njit(inline="always")
def _last_at_most(ascending: Array, low: int, high: int, value: float) -> int:
    """Binary search: the last position from `low` up to `high` whose entry is at most `value`, or else `low`."""
    while high - low > 1:
        middle = (low + high) // 2
        if ascending[middle] <= value:
            low = middle
        else:
            high = middle
    return low

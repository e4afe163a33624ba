"""Search a build's vectors in a model process."""

from collections.abc import Callable

import faiss
import numpy as np

from workers.core.array_files import load_array, widened
from workers.segments.served import NEIGHBOURS, NeighboursAnswer, NeighboursRequest, NeighboursSetup


@NEIGHBOURS.implement
def load_neighbours(setup: NeighboursSetup) -> Callable[[NeighboursRequest], NeighboursAnswer]:
    keys = load_array(setup.build, "keys")
    vectors = widened(load_array(setup.build, "vectors"))  # (users, width), at unit length or zero

    def answer(request: NeighboursRequest) -> NeighboursAnswer:
        query = vectors[np.isin(keys, request.keys)].sum(axis=0, keepdims=True)
        # An exact search of the mapped file. An index would copy it, to save a fraction of a second.
        likeness, rows = faiss.knn(query, vectors, min(request.count, len(keys)), faiss.METRIC_INNER_PRODUCT)
        return NeighboursAnswer(keys[rows[likeness > 0]].tolist())

    return answer

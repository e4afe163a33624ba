"""Random walks and word2vec on the graph of items that are liked close together (Wang et al. 2018)."""

from pathlib import Path

import numpy as np
import scipy.sparse as sp

from workers.core.array_files import load_array
from workers.core.manifest import Summary
from workers.core.matrices import Sparse, tally, unit_rows
from workers.core.skipgram import skip_gram
from workers.encoders.walks import walk
from workers.recommendations.answers import Answer, Index, Near
from workers.recommendations.ground import Ground, Visitor

REACH = 8
MIN_TOGETHER = 2
WIDTH = 48
LENGTH = 10
WALKS = 30
MAX_STEPS = 4_000_000


def _graph(ground: Ground) -> Sparse:
    user = ground.liked.user
    item = ground.liked.item
    graph = sp.csr_array((ground.size, ground.size), dtype=np.float32)
    for apart in range(1, REACH + 1):
        pairs = np.flatnonzero((user[apart:] == user[:-apart]) & (item[apart:] != item[:-apart]))
        graph += tally(item[pairs], item[pairs + apart], 1, graph.shape)
    graph = (graph + graph.T).tocsr()
    graph.data[graph.data < MIN_TOGETHER] = 0
    graph.eliminate_zeros()
    # Or every walk would end among the best sellers.
    graph.data /= np.sqrt(graph.sum(axis=1))[graph.indices]
    return graph


def fit(out: Path, ground: Ground) -> Summary:
    graph = _graph(ground)
    vectors = np.zeros((ground.size, WIDTH), np.float32)
    if len(linked := np.flatnonzero(np.diff(graph.indptr))):
        walks = walk(graph, np.tile(linked, np.clip(MAX_STEPS // (LENGTH * len(linked)), 2, WALKS)), LENGTH, 1, 1)
        vectors[linked] = skip_gram(walks.ravel(), np.arange(0, walks.size + 1, LENGTH), ground.size, WIDTH, window=3)[
            linked
        ]
    np.save(out / "walked.npy", vectors)
    return {"walks": Index(vectors).recall()}


class Sources:
    def __init__(self, folder: Path, ground: Ground) -> None:
        self.index = Index(load_array(folder, "walked"))

    def ask(self, visitor: Visitor) -> dict[str, Answer]:
        return {"walks": Near(self.index, unit_rows(visitor.weights[None] @ self.index.vectors[visitor.items])[0])}

"""Random walks and word2vec on the graph of items that are liked close together (Wang et al. 2018)."""

from pathlib import Path

import numpy as np
import scipy.sparse as sp

from workers.core.array_files import load_array
from workers.core.manifest import Summary
from workers.core.matrices import Sparse, sparse_from_entries, unit_rows
from workers.core.skipgram import skip_gram
from workers.encoders.walks import walk
from workers.recommendations.answers import Answer, Index, NearestItems
from workers.recommendations.interactions import Interactions, UserHistory

# Two items are linked if users liked them at most MAX_APART likes apart, at least MIN_TOGETHER times.
MAX_APART = 8
MIN_TOGETHER = 2
WIDTH = 48
LENGTH = 10
WALKS = 30
MAX_STEPS = 4_000_000


def _graph(interactions: Interactions) -> Sparse:
    user = interactions.liked.user
    item = interactions.liked.item
    graph = sp.csr_array((interactions.size, interactions.size), dtype=np.float32)
    for apart in range(1, MAX_APART + 1):
        pairs = np.flatnonzero((user[apart:] == user[:-apart]) & (item[apart:] != item[:-apart]))
        graph += sparse_from_entries(item[pairs], item[pairs + apart], 1, graph.shape)
    graph = (graph + graph.T).tocsr()
    graph.data[graph.data < MIN_TOGETHER] = 0
    graph.eliminate_zeros()
    # Or every walk would end among the best sellers.
    graph.data /= np.sqrt(graph.sum(axis=1))[graph.indices]
    return graph


def fit(out: Path, interactions: Interactions) -> Summary:
    graph = _graph(interactions)
    vectors = np.zeros((interactions.size, WIDTH), np.float32)
    linked = np.flatnonzero(np.diff(graph.indptr))
    if len(linked):
        walks_per_item = np.clip(MAX_STEPS // (LENGTH * len(linked)), 2, WALKS)
        walks = walk(graph, np.tile(linked, walks_per_item), LENGTH, 1, 1)
        starts = np.arange(0, walks.size + 1, LENGTH)
        vectors[linked] = skip_gram(walks.ravel(), starts, interactions.size, WIDTH, window=3)[linked]
    np.save(out / "walked.npy", vectors)
    return {"walks": Index(vectors).recall()}


class Model:
    def __init__(self, folder: Path, interactions: Interactions) -> None:
        self.index = Index(load_array(folder, "walked"))

    def ask(self, user: UserHistory) -> dict[str, Answer]:
        taste = unit_rows(user.weights[None] @ self.index.vectors[user.items])[0]
        return {"walks": NearestItems(self.index, taste)}

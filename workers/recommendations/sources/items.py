"""Item to item: by the cosine of who liked them, and by regression (EASE, Steck 2019) among the most liked."""

from pathlib import Path

import numpy as np
import scipy.sparse as sp

from workers.core.array_files import load_sparse, save_sparse
from workers.core.manifest import Summary
from workers.core.matrices import Sparse, holders, scale_rows, tally
from workers.core.parallel import spans
from workers.recommendations.answers import Answer, highest, spread, strongest
from workers.recommendations.ground import Ground, Visitor

NEIGHBOURS = 100
WEIGHTS = 300
# Regression inverts a matrix of this side.
MOST_LIKED = 5000


def fit(out: Path, ground: Ground) -> Summary:
    save_sparse(out, "neighbours", _neighbours(ground.likes))
    save_sparse(out, "regression", _regression(ground.likes))
    return {}


def _neighbours(likes: Sparse) -> Sparse:
    # Someone who likes everything says little about any pair, and a rare item's cosine is mostly luck.
    weighted = scale_rows(likes, 1 / np.sqrt(np.log2(2 + np.diff(likes.indptr))))
    weighted.data /= np.sqrt(holders(likes) + 3, dtype=np.float32)[weighted.indices]
    by_item = weighted.T.tocsr()
    found = []
    for span in spans(likes.shape[1], 2000):
        together = (by_item[span] @ weighted).tocsr()
        together.data[together.indices == np.repeat(np.arange(span.start, span.stop), np.diff(together.indptr))] = 0
        found.append(strongest(together, NEIGHBOURS))
    return sp.vstack(found, format="csr")


def _regression(likes: Sparse) -> Sparse:
    items = highest(holders(likes), min(MOST_LIKED, int(np.count_nonzero(holders(likes)))))
    together = (likes[:, items].T @ likes[:, items]).toarray()
    # In step with the data: several times the users that a typical item has.
    inverse = np.linalg.inv(together + np.eye(len(items), dtype=np.float32) * (20 + 8 * np.diag(together).mean()))
    weights = -inverse / np.diag(inverse)
    np.fill_diagonal(weights, 0)
    kept = strongest(sp.csr_array(weights), WEIGHTS).tocoo()
    return tally(items[kept.row], items[kept.col], kept.data, (likes.shape[1],) * 2)


class Sources:
    def __init__(self, folder: Path, ground: Ground) -> None:
        self.neighbours = load_sparse(folder, "neighbours")
        self.regression = load_sparse(folder, "regression")

    def ask(self, visitor: Visitor) -> dict[str, Answer]:
        fading = 0.85 ** np.arange(len(visitor.lately))
        return {
            "items": spread(self.neighbours, visitor.items, visitor.weights),
            "regression": spread(self.regression, visitor.items, np.sqrt(visitor.weights)),
            "live": spread(self.neighbours, visitor.lately, fading),
        }

"""Item to item: by the cosine of who liked them, and by regression (EASE, Steck 2019) among the most liked."""

from pathlib import Path

import numpy as np
import scipy.sparse as sp

from workers.core.array_files import load_sparse, save_sparse
from workers.core.manifest import Summary
from workers.core.matrices import Sparse, holders, scale_rows, sparse_from_entries
from workers.core.parallel import spans
from workers.recommendations.answers import Answer, sum_rows, top_indices, top_per_row
from workers.recommendations.interactions import Interactions, UserHistory

NEIGHBOURS = 100
WEIGHTS = 300
# Regression inverts a matrix of this side.
MOST_LIKED = 5000
# Within a session, each step back counts this much less.
SESSION_DECAY = 0.85


def fit(out: Path, interactions: Interactions) -> Summary:
    save_sparse(out, "neighbours", _neighbours(interactions.likes))
    save_sparse(out, "regression", _regression(interactions.likes))
    return {}


def _neighbours(likes: Sparse) -> Sparse:
    # Someone who likes everything says little about any pair, and a rare item's cosine is mostly luck.
    weighted = scale_rows(likes, 1 / np.sqrt(np.log2(2 + np.diff(likes.indptr))))
    weighted.data /= np.sqrt(holders(likes) + 3, dtype=np.float32)[weighted.indices]
    by_item = weighted.T.tocsr()
    found = []
    for span in spans(likes.shape[1], 2000):
        together = (by_item[span] @ weighted).tocsr()
        row_items = np.repeat(np.arange(span.start, span.stop), np.diff(together.indptr))
        together.data[together.indices == row_items] = 0  # No item is its own neighbour.
        found.append(top_per_row(together, NEIGHBOURS))
    return sp.vstack(found, format="csr")


def _regression(likes: Sparse) -> Sparse:
    fans = holders(likes)
    items = top_indices(fans, min(MOST_LIKED, int(np.count_nonzero(fans))))
    gram = (likes[:, items].T @ likes[:, items]).toarray()
    # The penalty grows with the data: it is several times the users that a typical item has.
    l2 = 20 + 8 * np.diag(gram).mean()
    inverse = np.linalg.inv(gram + l2 * np.eye(len(items), dtype=np.float32))
    weights = -inverse / np.diag(inverse)
    np.fill_diagonal(weights, 0)
    kept = top_per_row(sp.csr_array(weights), WEIGHTS).tocoo()
    return sparse_from_entries(items[kept.row], items[kept.col], kept.data, (likes.shape[1],) * 2)


class Model:
    def __init__(self, folder: Path, interactions: Interactions) -> None:
        self.neighbours = load_sparse(folder, "neighbours")
        self.regression = load_sparse(folder, "regression")

    def ask(self, user: UserHistory) -> dict[str, Answer]:
        session_weights = SESSION_DECAY ** np.arange(len(user.last_session))
        return {
            "items": sum_rows(self.neighbours, user.items, user.weights),
            "regression": sum_rows(self.regression, user.items, np.sqrt(user.weights)),
            "live": sum_rows(self.neighbours, user.last_session, session_weights),
        }

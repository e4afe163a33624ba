"""What users like, as a matrix."""

import numpy as np
import scipy.sparse as sp

from workers.core.matrices import Sparse, sparse_from_entries, unit_sparse_rows
from workers.history.history import History

HALF_LIFE = 180
# The length of a user's category vector. Their item vector has a length of one.
CATEGORY_WEIGHT = 0.5


def taste_matrix(history: History) -> Sparse:
    """A (users, items + categories) matrix of interest, in which recent days count for more."""
    rows = history.items
    weights = np.exp2(rows.day * np.float32(-1 / HALF_LIFE)).clip(0.01)
    items = sparse_from_entries(rows.user, rows["item"], weights, (history.users, history.catalogue.height))
    # Numbered from one, with zero for an item that has none.
    category = history.catalogue["category"].rank("dense").fill_null(0).to_numpy()
    categorised = np.flatnonzero(category)
    item_to_category = sparse_from_entries(
        categorised, category[categorised] - 1, 1, (len(category), category.max(initial=0))
    )
    categories = unit_sparse_rows((items @ item_to_category).log1p()) * np.float32(CATEGORY_WEIGHT)
    return sp.hstack([unit_sparse_rows(items.log1p()), categories], format="csr")

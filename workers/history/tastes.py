"""What users like, as a matrix."""

import numpy as np
import scipy.sparse as sp

from workers.core.matrices import Sparse, tally, unit_sparse_rows
from workers.history.history import History

HALF_LIFE = 180
# Beside a user's items, which have a length of one.
CATEGORY_WEIGHT = 0.5


def taste_matrix(history: History) -> Sparse:
    """(users, items and then categories). Recent days count for more."""
    rows = history.items
    weights = np.exp2(rows.day * np.float32(-1 / HALF_LIFE)).clip(0.01)
    items = tally(rows.user, rows["item"], weights, (history.users, history.catalogue.height))
    category = history.catalogue["category"].rank("dense").fill_null(0).to_numpy()
    has_one = np.flatnonzero(category)
    of_items = tally(has_one, category[has_one] - 1, 1, (len(category), category.max(initial=0)))
    categories = unit_sparse_rows((items @ of_items).log1p()) * np.float32(CATEGORY_WEIGHT)
    return sp.hstack([unit_sparse_rows(items.log1p()), categories], format="csr")

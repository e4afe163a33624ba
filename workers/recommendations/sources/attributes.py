"""Two hops: from a user's items to their attributes and title words, and on to other items that have those.

It is the one source that reaches an item which nobody has liked yet.
"""

from pathlib import Path

import numpy as np
import polars as pl

from workers.core.array_files import load_sparse, save_sparse
from workers.core.item_tokens import item_tokens
from workers.core.manifest import Summary
from workers.core.matrices import holders, scale_rows, tfidf
from workers.encoders.block import bag
from workers.recommendations.answers import Answer, sum_rows, top_per_row
from workers.recommendations.interactions import Interactions, UserHistory

FAVOURITES = 40
ITEMS_PER_ATTRIBUTE = 500


def fit(out: Path, interactions: Interactions) -> Summary:
    catalogue = interactions.catalogue
    rows = pl.int_range(len(catalogue), dtype=pl.UInt32, eager=True)
    tokens = item_tokens(rows, catalogue.attributes.with_columns(title=catalogue.titles))
    shared = tokens.filter(pl.len().over("token") > 1)
    counts, _ = bag(shared["item"].to_numpy(), shared["token"], weights=1, height=len(catalogue))
    has = tfidf(counts)  # (items, tokens)
    save_sparse(out, "has", has)
    # Popular items are slightly favoured, which also breaks the ties within a category.
    popularity = (2.0 + holders(interactions.likes)) ** 0.1
    had_by = scale_rows(has, popularity).T.tocsr()
    save_sparse(out, "had_by", top_per_row(had_by, ITEMS_PER_ATTRIBUTE))
    return {}


class Model:
    def __init__(self, folder: Path, interactions: Interactions) -> None:
        self.has = load_sparse(folder, "has")
        self.had_by = load_sparse(folder, "had_by")

    def ask(self, user: UserHistory) -> dict[str, Answer]:
        taste = sum_rows(self.has, user.items, user.weights)
        favourites = taste.best(FAVOURITES, np.True_)  # type: ignore[arg-type]
        return {"attributes": sum_rows(self.had_by, favourites, taste.values[favourites])}

"""Two hops: from a user's items to their attributes and title words, and on to other items that have those.

It is the one source that reaches an item which nobody has liked yet.
"""

from pathlib import Path

import numpy as np
import polars as pl

from workers.core.array_files import load_sparse, save_sparse
from workers.core.manifest import Summary
from workers.core.matrices import holders, scale_rows, tfidf
from workers.core.words import split_words
from workers.encoders.block import bag
from workers.recommendations.answers import Answer, spread, strongest
from workers.recommendations.ground import Ground, Visitor

FAVOURITES = 40
ITEMS_PER_ATTRIBUTE = 500


def fit(out: Path, ground: Ground) -> Summary:
    described = ground.catalogue.attributes.with_columns(title=split_words(ground.catalogue.titles))
    pairs = pl.concat(
        column.to_frame("value").with_row_index("item").explode("value")
        if column.name == "title"
        else column.to_frame("value").with_row_index("item").with_columns(value=column.name + "=" + pl.col("value"))
        for column in described
    )
    shared = pairs.drop_nulls().unique().filter(pl.len().over("value") > 1)
    has = tfidf(bag(shared["item"].to_numpy(), shared["value"], 1, ground.size)[0])
    save_sparse(out, "has", has)
    # A little toward what is liked, which also breaks the ties within a category.
    save_sparse(
        out, "had_by", strongest(scale_rows(has, (2.0 + holders(ground.likes)) ** 0.1).T.tocsr(), ITEMS_PER_ATTRIBUTE)
    )
    return {}


class Sources:
    def __init__(self, folder: Path, ground: Ground) -> None:
        self.has = load_sparse(folder, "has")
        self.had_by = load_sparse(folder, "had_by")

    def ask(self, visitor: Visitor) -> dict[str, Answer]:
        taste = spread(self.has, visitor.items, visitor.weights)
        favourites = taste.best(FAVOURITES, np.True_)  # type: ignore[arg-type]
        return {"attributes": spread(self.had_by, favourites, taste.values[favourites])}

"""Items that are described alike."""

import polars as pl

from workers.core.item_tokens import item_tokens

MOST = 200


def most_alike(catalogue: pl.DataFrame, items: pl.Series) -> pl.Series:
    """The ids of the other items that share most title words and attributes with these. Rare ones count more."""
    descriptions = catalogue.select(pl.col(pl.String)).drop("item_id")
    if not descriptions.width:
        return items.clear()
    tokens = item_tokens(catalogue["item_id"], descriptions)
    is_given = pl.col("item").is_in(items.implode())
    shared = tokens.filter(is_given.any().over("token"))
    idf = (1 + catalogue.height / pl.len().over("token")).log()
    others = shared.with_columns(idf=idf).filter(~is_given)
    scores = others.group_by(item_id="item").agg(score=pl.sum("idf").round(6))
    return scores.sort("score", "item_id", descending=True)["item_id"].head(MOST)

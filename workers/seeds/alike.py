"""Items that are described alike."""

import polars as pl

from workers.core.words import split_words

MOST = 200


def most_alike(catalogue: pl.DataFrame, items: pl.Series) -> pl.Series:
    """Others, by the title words and attributes that they share with these, the rarer counting more."""
    described = catalogue.select(pl.col(pl.String))
    if described.width < 2:
        return items.clear()
    tokens = pl.concat(
        described.select("item_id", token=split_words(column)).explode("token")
        if column.name == "title"
        else described.select("item_id", token=column.name + "=" + column)
        for column in described.drop("item_id")
    )
    own = pl.col("item_id").is_in(items.implode())
    shared = tokens.drop_nulls().unique().filter(own.any().over("token"))
    scored = shared.with_columns(rarity=(1 + catalogue.height / pl.len().over("token")).log()).filter(~own)
    return (
        scored.group_by("item_id")
        .agg(pl.sum("rarity").round(6))
        .sort("rarity", "item_id", descending=True)["item_id"]
        .head(MOST)
    )

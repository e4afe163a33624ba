"""Items as bags of tokens, by which to tell how alike their descriptions are."""

import polars as pl

from workers.core.words import split_words


def item_tokens(items: pl.Series, descriptions: pl.DataFrame) -> pl.DataFrame:
    """The distinct pairs of `item` and `token`. `descriptions` has a row of text columns for each of `items`.

    Each word of a `title` is a token. Any other column gives one token, such as "colour=red".
    """
    pairs = []
    for column in descriptions:
        if column.name == "title":
            pairs.append(pl.DataFrame({"item": items, "token": split_words(column)}).explode("token"))
        else:
            pairs.append(pl.DataFrame({"item": items, "token": f"{column.name}=" + column}))
    return pl.concat(pairs).drop_nulls().unique()

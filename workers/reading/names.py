"""Columns of a few words, each word in one spelling. The work is done once for each distinct cell."""

import polars as pl

from workers.reading.values import as_text, map_values
from workers.reading.words import value_key


def as_names(cells: pl.Series) -> pl.Series:
    """Cells in the spelling in which events and kinds of link are stored: "Add to cart" gives add_to_cart."""
    text = as_text(cells)
    distinct = text.drop_nulls().unique()
    names = distinct.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"[\s-]+", "_").str.strip_suffix(".")
    return map_values(text, distinct, names)


def as_words(cells: pl.Series) -> pl.Series:
    """Cells in the spelling in which statuses are looked up and answers about them are saved."""
    text = as_text(cells)
    distinct = text.drop_nulls().unique()
    words = list(map(value_key, distinct))
    return map_values(text, distinct, pl.Series(words, dtype=pl.String))

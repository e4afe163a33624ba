"""The products that were picked for each person of an export, as a file's columns."""

import polars as pl

# For each `key`, its `item_id`s, the best first.
PICKS = "picks.parquet"
MAX_PICKS = 10
# A person takes a few milliseconds, so this many keep a worker busy for many minutes.
MAX_PEOPLE = 250_000


def pick_columns(picks: pl.DataFrame, items: pl.LazyFrame, count: int) -> pl.DataFrame:
    """A row for each key, with `pick_1`, `pick_2`… and then their ids. A product with no title goes by its id."""
    if "title" in items.collect_schema():
        titles = items.select("item_id", pl.col("title").cast(pl.String)).collect()
        picks = picks.join(titles, on="item_id", how="left", maintain_order="left")
    lists = picks.group_by("key").agg("item_id", name=pl.coalesce("^title$", "item_id"))

    def nth(column: str, place: int) -> pl.Expr:
        return pl.col(column).list.get(place, null_on_oob=True)

    names = [nth("name", place).alias(f"pick_{place + 1}") for place in range(count)]
    ids = [nth("item_id", place).alias(f"pick_{place + 1}_id") for place in range(count)]
    return lists.select("key", *names, *ids)

"""Several downloads of one export hold some of the same rows."""

from collections.abc import Sequence

import polars as pl


def without_overlap(rows: pl.DataFrame, same: Sequence[str]) -> pl.DataFrame:
    """Of `rows` with a `part`, a `timestamp` and an `order_id`, those that no later download has again.

    Rows are the same if they agree in `same`, but two such rows in one file are two. An order that two files share
    comes whole from the later one, since it may have been edited or refunded in between.
    """
    if rows["part"].n_unique() == 1:
        return rows
    ends = rows.group_by("part").agg(end=pl.max("timestamp")).sort("end", "part").with_row_index("lateness")
    rows = rows.join(ends.drop("end"), on="part", maintain_order="left")
    has_order = pl.col("order_id").is_not_null()
    day = pl.col("timestamp").dt.date()
    # A spreadsheet drops seconds.
    when = pl.when(has_order).then(day.cast(pl.Datetime)).otherwise(pl.col("timestamp").dt.truncate("1m"))
    by_content = [pl.when(~has_order).then(column) for column in same]
    keyed = rows.with_columns(
        key=pl.struct(
            "order_id",
            "item_id",
            when.alias("when"),
            *(column.alias(f"same {number}") for number, column in enumerate(by_content)),
        ).hash()
    )
    keyed = keyed.with_columns(twin=pl.int_range(pl.len()).over("part", "key"))
    is_again = pl.col("lateness") < pl.col("lateness").max().over("key", "twin")
    keyed = keyed.with_columns(again=is_again & (has_order | pl.col("timestamp").is_not_null()))
    is_stale = pl.when(has_order).then(pl.col("again").any().over("part", "order_id", day)).otherwise("again")
    return rows.filter(~keyed.select(is_stale).to_series()).drop("lateness")

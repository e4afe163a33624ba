"""Several downloads of one export hold some of the same rows. Two shops' exports may only share order numbers."""

from collections.abc import Sequence

import polars as pl

DAY = pl.col("timestamp").dt.date().alias("day")
# A spreadsheet drops seconds.
MINUTE = pl.col("timestamp").dt.truncate("1m")
# Up to this many customers may have had their details corrected between two downloads.
FEW_CUSTOMERS = 2
# This many may be too many to be corrections.
MANY_CUSTOMERS = 5
# Columns that the rows may have, each with its default.
OPTIONAL_COLUMNS = {
    "email": pl.lit(None, pl.String),
    "event": pl.lit(""),
    "value": pl.lit(0.0),
    "is_refund": pl.lit(False),
    # How far the order has come, from unpaid to refunded.
    "progress": pl.lit(0),
    # Whether it holds even against a later download.
    "is_final": pl.lit(False),
}


def is_superseded(rows: pl.DataFrame, same: Sequence[str]) -> pl.Series:
    """For each row, whether a later download has it again.

    `rows` have a `part`, `user_id`, `timestamp`, `order_id` and `item_id`, and any of OPTIONAL_COLUMNS. An order that
    two files share comes whole from the later one, since it may have been edited or refunded in between. Rows with no
    order are copies if they are in different files and agree in item, minute and the columns in `same`.
    """
    if rows["part"].n_unique() == 1:
        return pl.repeat(False, rows.height, eager=True)
    rows = rows.with_columns(
        **{name: default for name, default in OPTIONAL_COLUMNS.items() if name not in rows.columns}
    )
    rows = rows.with_row_index("row").with_columns(end=pl.max("timestamp").over("part"))
    without_order = rows.filter(pl.col("order_id").is_null(), pl.col("timestamp").is_not_null())
    stale = pl.concat([_repeated_rows(without_order, same), _rows_of_repeated_orders(rows.drop_nulls("order_id"))])
    return rows["row"].is_in(stale.implode())


def _repeated_rows(rows: pl.DataFrame, same: Sequence[str]) -> pl.Series:
    """The numbers of the rows that a file which ends later has too."""
    rows = rows.select("row", "part", "end", key=pl.struct("item_id", MINUTE, *same).hash())
    rows = rows.with_columns(occurrence=pl.int_range(pl.len()).over("part", "key"))
    latest = rows.sort("end", "part").unique(["key", "occurrence"], keep="last")
    return rows.join(latest, on="row", how="anti")["row"]


def _rows_of_repeated_orders(rows: pl.DataFrame) -> pl.Series:
    """The numbers of the rows of every copy of an order but the latest."""
    rows = rows.with_columns(
        number=pl.struct("order_id", DAY, "event", "is_refund").hash(),
        person=pl.coalesce("email", "user_id", pl.lit("")),
    )
    rows = rows.filter(pl.min("part").over("number") < pl.max("part").over("number"))
    # A long export may be cut in the middle of an order. Such files have no line in common.
    in_both = pl.col("part").n_unique().over("number", "item_id") > 1
    rows = rows.filter(pl.col("part").is_in(rows.filter(in_both)["part"].unique().implode()))
    orders = rows.group_by("part", "number", "person").agg(
        "row", pl.min("user_id", "timestamp"), pl.sum("value"), pl.max("end", "progress", "is_final")
    )
    # Two downloads may end on the same order. The one in which an order has come further is the later.
    orders = orders.sort("is_final", "end", "progress", "part").with_row_index("recency")
    latest = orders.unique(["number", "person"], keep="last").drop("row")
    pairs = latest.join(latest, on="number").filter(
        pl.col("recency") < pl.col("recency_right"), pl.col("part") != pl.col("part_right")
    )
    corrected = with_corrected_customer(pairs, confirmed=orders.height - latest.height)
    current = latest.join(corrected, on="recency", how="anti")
    return orders.join(current, on="recency", how="anti")["row"].explode().drop_nulls()


def with_corrected_customer(pairs: pl.DataFrame, confirmed: int) -> pl.DataFrame:
    """Of pairs of orders with one number and day but two customers, those that are one order and not two shops'.

    Each side has a `user_id`, `timestamp` and `value`, the second with the suffix "_right". `confirmed` is how many
    other orders were found twice with the same customer.
    """
    ours = pl.col("timestamp")
    theirs = pl.col("timestamp_right")
    has_clocks = ((ours != ours.dt.truncate("1d")) & (theirs != theirs.dt.truncate("1d"))).fill_null(False)
    pairs = pairs.with_columns(
        has_clocks=has_clocks,
        same_time=has_clocks & (ours.dt.truncate("1m") == theirs.dt.truncate("1m")),
        # A change of time zone keeps the minutes.
        other_time=has_clocks & (ours.dt.minute() != theirs.dt.minute()),
        same_value=pl.col("value").round(2).eq_missing(pl.col("value_right").round(2)),
    )
    same_id = pl.col("user_id").eq_missing(pl.col("user_id_right"))
    if _are_two_shops(pairs.filter(~same_id), confirmed):
        return pairs.filter(same_id | (pl.col("same_time") & pl.col("same_value")))
    return pairs.filter(same_id | ~pl.col("other_time"))


def _are_two_shops(pairs: pl.DataFrame, confirmed: int) -> bool:
    """Whether these orders, with one number but two customers, are from two shops and not mere corrections."""
    customers = pairs["user_id"].n_unique()
    if customers <= FEW_CUSTOMERS:
        return False
    if pairs["has_clocks"].any():
        return pairs["same_time"].sum() < pairs.height / 2
    if pairs["same_value"].sum() < pairs.height / 2:
        return True
    return customers >= MANY_CUSTOMERS and pairs.height >= confirmed

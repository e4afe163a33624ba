"""From a log of purchases and refunds to the orders that stood, and from those to who converted."""

from collections.abc import Collection
from datetime import date

import polars as pl

from workers.reading.dates import MOMENT
from workers.reading.events import REFUNDS
from workers.reading.payments import HALF_CENT

LINES = pl.Schema({"event": pl.String(), "timestamp": MOMENT, "order_id": pl.String(), "value": pl.Float64()})


def net_orders(events: pl.DataFrame, names: Collection[str], refundable: bool = True) -> pl.DataFrame:
    """Each order's `key`, `day` and `value` after its refunds, and whether it `stands`: it was paid for and kept.

    `events` have a `key` and any columns of LINES. `names` are the events that count as buying.
    """
    lines = pl.concat([events, pl.DataFrame(schema=LINES)], how="diagonal_relaxed").select("key", *LINES)
    is_refund = pl.col("event").is_in(REFUNDS) | (pl.col("event").is_in(list(names)) & (pl.col("value") < 0))
    lines = lines.with_columns(is_refund=is_refund.fill_null(False) & refundable)
    bought = lines.filter(pl.col("event").is_in(list(names)), ~pl.col("is_refund"))
    orders = (
        bought.group_by("key", "order_id", "timestamp")
        .agg(lines=pl.len(), paid=pl.when(pl.count("value") > 0).then(pl.sum("value")))
        .sort("timestamp", "key", "order_id")
        .with_row_index("order")
    )
    refunds = _with_their_orders(lines.filter("is_refund"), orders)
    refunded = refunds.group_by("order").agg(refunds=pl.len(), refunded=pl.col("value").abs().sum())
    orders = orders.join(refunded, on="order", how="left").with_columns(pl.col("refunds", "refunded").fill_null(0))

    value = (pl.col("paid") - pl.col("refunded")).clip(0)
    # Where nothing has a price, as with sign-ups, a zero says nothing.
    has_prices = bool((orders["paid"] > 0).any())
    has_value_left = pl.when(has_prices).then(value > HALF_CENT)
    has_lines_left = pl.col("lines") > pl.col("refunds")
    stands = pl.coalesce(has_value_left, has_lines_left)
    kept = orders.select("key", day=pl.col("timestamp").dt.date(), value=value, stands=stands)
    return kept if has_prices else kept.drop("value")


def _with_their_orders(refunds: pl.DataFrame, orders: pl.DataFrame) -> pl.DataFrame:
    """Each refund's `value` and `order`: the order with its number, or else the person's last order before it.

    A refund of an order that is not here is dropped.
    """
    numbered = orders.select("key", "order_id", "order").unique(["key", "order_id"], keep="last")
    refunds = refunds.join(numbered, on=["key", "order_id"], how="left")
    moment = pl.col("timestamp").cast(pl.Int64).fill_null(0).alias("moment")
    earlier = orders.select("key", "order", moment).sort("moment", "order")
    unnumbered = refunds.filter(pl.col("order").is_null()).select("key", "value", moment).sort("moment")
    by_time = unnumbered.join_asof(earlier, on="moment", by="key", check_sortedness=False)
    return pl.concat(rows.select("order", "value") for rows in (refunds, by_time)).drop_nulls("order")


def with_reasons(orders: pl.DataFrame, members: pl.DataFrame, first: date, last: date) -> pl.DataFrame:
    """Add `left_out`: why each order does not count, or null.

    `members` have a `key` and the day `since` which they are in the test.
    """
    day = pl.col("day")
    reasons = {
        "refunded": ~pl.col("stands"),
        "not_in_test": pl.col("since").is_null(),
        # In a list with no dates at all, everyone counts.
        "undated": day.is_null() & day.is_not_null().any(),
        "outside_window": ~day.is_between(first, last),
        "before_joining": day < pl.col("since"),
    }
    left_out = pl.coalesce(pl.when(holds).then(pl.lit(reason)) for reason, holds in reasons.items())
    return orders.join(members.select("key", "since"), on="key", how="left").with_columns(left_out=left_out)


def outcomes_of(members: pl.DataFrame, orders: pl.DataFrame) -> pl.DataFrame:
    """Each member with whether they `converted`, the `day` on which they first did, and any `value`."""
    counted = orders.filter(pl.col("left_out").is_null())
    totals = counted.group_by("key").agg(pl.min("day"), pl.col("^value$").sum(), converted=True)
    return members.join(totals, on="key", how="left").with_columns(pl.col("converted").fill_null(False))

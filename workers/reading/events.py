"""What each event name says about a user's interest in the item."""

import re
from collections.abc import Collection, Mapping

import polars as pl

from workers.core.manifest import Summary

PURCHASES = ["purchase", "purchased", "buy", "bought", "order", "ordered", "checkout", "booking"]
PURCHASES += ["order_completed", "completed_order", "order_placed", "placed_order", "ecommerce_purchase", "transaction"]
REFUNDS = ["return", "returned", "refund", "refunded", "cancel", "cancelled", "canceled"]
REFUNDS += ["order_refunded", "refunded_order", "order_cancelled", "cancelled_order"]
# Above zero is interest, below zero its opposite, and zero is ignored. A refund undoes its purchase.
WEIGHTS = {
    name: weight
    for weight, names in {
        3.0: " ".join([*PURCHASES, "convert conversion subscribe"]),
        2.0: "cart add_to_cart wishlist save like liked favourite favorite share repost comment complete follow "
        "addtocart product_added added_to_cart begin_checkout checkout_started started_checkout",
        1.0: "view viewed page_view view_item click clicked play listen watch read open search "
        "pageview pv product_viewed viewed_product product_clicked view_item_list select_item",
        0.0: "impression shown exposure delivered unpaid sent login logout unblock unhide",
        -1.0: "skip skipped remove_from_cart product_removed unlike unfollow dismiss",
        -2.0: "dislike disliked hide block report",
        -3.0: " ".join(REFUNDS),
    }.items()
    for name in names.split()
}
UNKNOWN_WEIGHT = 1.0


def event_name(text: str) -> str:
    """As a table's are spelt once they are loaded."""
    return re.sub(r"[\s-]+", "_", text.strip().lower())


def is_known(name: str) -> bool:
    return name in WEIGHTS or name.startswith(("block_", "unblock_"))


def weight_of(name: str, chosen: Mapping[str, float]) -> float:
    """`block_artist` and its like block an attribute, and weigh as a block. So too for `unblock_artist`."""
    plain = name.partition("_")[0] if name.startswith(("block_", "unblock_")) else name
    return chosen.get(name, WEIGHTS.get(plain, UNKNOWN_WEIGHT))


def event_weight(columns: Collection[str], chosen: Mapping[str, float]) -> pl.Expr:
    """For a log with these columns. `chosen` are the universe's own weights, by event name."""
    weights = {**WEIGHTS, **chosen}
    weight = pl.lit(UNKNOWN_WEIGHT)
    if "event" in columns:
        for plain in ("block", "unblock"):
            weight = pl.when(pl.col("event").str.starts_with(f"{plain}_")).then(WEIGHTS[plain]).otherwise(weight)
        weight = pl.col("event").replace_strict(weights, default=weight, return_dtype=pl.Float64)
    if "value" in columns:
        # A purchase with a negative amount is a refund.
        weight = pl.when((pl.col("value") < 0) & (weight > 0)).then(weights["refund"]).otherwise(weight)
    return weight.alias("weight")


def purchase_sign(columns: Collection[str]) -> pl.Expr:
    """One for a purchase, minus one for a refund, and otherwise null. An event with no name is a purchase."""
    name = pl.col("event").fill_null("purchase") if "event" in columns else pl.lit("purchase")
    is_negative = pl.col("value") < 0 if "value" in columns else pl.lit(False)
    return pl.when(name.is_in(REFUNDS) | is_negative).then(-1).when(name.is_in(PURCHASES)).then(1).alias("sign")


def order_of(columns: Collection[str]) -> pl.Expr:
    """A number that the lines of one user's order share: from its id, or else from its time."""
    order = pl.col("timestamp").hash() if "timestamp" in columns else pl.int_range(pl.len(), dtype=pl.UInt64)
    if "order_id" in columns:
        order = pl.when(pl.col("order_id").is_not_null()).then(pl.col("order_id").hash()).otherwise(order)
    return order.alias("order")


def describe_events(events: pl.DataFrame) -> list[Summary]:
    if "event" not in events.columns:
        return []
    counts = events["event"].drop_nulls().value_counts().sort("count", "event", descending=[True, False])
    return [
        {
            "name": name,
            "rows": rows,
            "weight": weight_of(name, {}),
            "known": is_known(name),
        }
        for name, rows in counts.head(100).rows()
    ]

"""What each event name says about a user's interest in the item."""

from collections.abc import Collection

import polars as pl

from workers.manifest import Summary

PURCHASES = ["purchase", "purchased", "buy", "bought", "order", "ordered", "checkout", "booking"]
REFUNDS = ["return", "returned", "refund", "refunded", "cancel", "cancelled", "canceled"]
# Above zero is interest, below zero its opposite, and zero is ignored. A refund undoes its purchase.
WEIGHTS = {
    name: weight
    for weight, names in {
        3.0: " ".join([*PURCHASES, "convert conversion subscribe"]),
        2.0: "cart add_to_cart wishlist save like liked favourite favorite share repost comment complete follow",
        1.0: "view viewed page_view view_item click clicked play listen watch read open search",
        0.0: "impression shown exposure delivered unpaid sent login logout",
        -1.0: "skip skipped remove_from_cart unlike unfollow dismiss",
        -2.0: "dislike disliked hide block report",
        -3.0: " ".join(REFUNDS),
    }.items()
    for name in names.split()
}
UNKNOWN_WEIGHT = 1.0


def event_weight(columns: Collection[str], chosen: dict[str, float]) -> pl.Expr:
    """For a log with these columns. `chosen` are the universe's own weights, by event name."""
    weights, weight = {**WEIGHTS, **chosen}, pl.lit(UNKNOWN_WEIGHT)
    if "event" in columns:
        weight = pl.col("event").replace_strict(weights, default=UNKNOWN_WEIGHT, return_dtype=pl.Float64)
    if "value" in columns:
        # A purchase with a negative amount is a refund.
        weight = pl.when((pl.col("value") < 0) & (weight > 0)).then(weights["refund"]).otherwise(weight)
    return weight.alias("weight")


def describe_events(events: pl.DataFrame) -> list[Summary]:
    if "event" not in events.columns:
        return []
    counts = events["event"].drop_nulls().value_counts().sort("count", "event", descending=[True, False])
    return [
        {"name": name, "rows": rows, "weight": WEIGHTS.get(name, UNKNOWN_WEIGHT), "known": name in WEIGHTS}
        for name, rows in counts.head(100).rows()
    ]

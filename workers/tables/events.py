"""What each event name says about a user's interest in the item."""

import polars as pl

from workers.manifest import Summary

# Above zero is interest, below zero its opposite, and zero is ignored.
WEIGHTS = {
    name: weight
    for weight, names in {
        3.0: "purchase purchased buy bought order ordered convert conversion checkout subscribe booking",
        2.0: "cart add_to_cart wishlist save like liked favourite favorite share repost comment complete follow",
        1.0: "view viewed page_view view_item click clicked play listen watch read open search",
        0.0: "impression shown exposure delivered sent login logout",
        -1.0: "skip skipped remove_from_cart unlike unfollow dismiss",
        -2.0: "return returned refund refunded cancel cancelled canceled dislike disliked hide block report",
    }.items()
    for name in names.split()
}
UNKNOWN_WEIGHT = 1.0


def event_weights(events: pl.DataFrame) -> pl.Series:
    weight = pl.lit(UNKNOWN_WEIGHT)
    if "event" in events.columns:
        weight = pl.col("event").replace_strict(WEIGHTS, default=UNKNOWN_WEIGHT).fill_null(UNKNOWN_WEIGHT)
    if "value" in events.columns:
        # A purchase with a negative amount is a refund.
        weight = pl.when((pl.col("value") < 0) & (weight > 0)).then(WEIGHTS["refund"]).otherwise(weight)
    return events.with_columns(weight.alias("weight"))["weight"]


def describe_events(events: pl.DataFrame) -> list[Summary]:
    if "event" not in events.columns:
        return []
    counts = events["event"].drop_nulls().value_counts().sort("count", "event", descending=[True, False])
    return [
        {"name": name, "rows": rows, "weight": WEIGHTS.get(name, UNKNOWN_WEIGHT), "known": name in WEIGHTS}
        for name, rows in counts.head(100).rows()
    ]

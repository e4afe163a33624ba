"""What each event name means. `EVENT_TYPES` is the one table, and every other list of names is derived from it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import polars as pl

from workers.core.manifest import Summary
from workers.reading.names import as_names

Role = Literal["purchase", "refund", "block", "unblock"]


@dataclass(frozen=True)
class EventType:
    """A group of event names that all mean the same."""

    # Separated by spaces.
    names: str
    # Above zero is interest in the item, below zero its opposite, and zero is ignored.
    weight: float
    # What it says about an item that a ranker served: "impression", or the outcome that a ranker learns.
    meaning: str | None = None
    role: Role | None = None


EVENT_TYPES = (
    EventType(
        "purchase purchased buy bought order ordered checkout booking "
        "order_completed completed_order order_placed placed_order ecommerce_purchase transaction",
        weight=3.0,
        meaning="convert",
        role="purchase",
    ),
    EventType("convert conversion subscribe", weight=3.0, meaning="convert"),
    EventType("complete", weight=2.0, meaning="complete"),
    EventType("like liked", weight=2.0, meaning="like"),
    EventType("wishlist save favourite favorite share repost comment follow", weight=2.0),
    EventType("cart add_to_cart addtocart product_added added_to_cart", weight=2.0),
    EventType("begin_checkout checkout_started started_checkout", weight=2.0),
    EventType("click clicked product_clicked select_item", weight=1.0, meaning="click"),
    EventType("view viewed page_view pageview pv view_item view_item_list product_viewed viewed_product", weight=1.0),
    EventType("play listen watch read open search", weight=1.0),
    EventType("impression shown exposure", weight=0.0, meaning="impression"),
    EventType("delivered unpaid sent login logout", weight=0.0),
    EventType("unblock unhide", weight=0.0, role="unblock"),
    EventType("skip skipped remove_from_cart product_removed unlike unfollow dismiss", weight=-1.0),
    EventType("block hide dislike disliked report", weight=-2.0, role="block"),
    # A refund undoes its purchase.
    EventType(
        "return returned refund refunded cancel cancelled canceled "
        "order_refunded refunded_order order_cancelled cancelled_order",
        weight=-3.0,
        role="refund",
    ),
)
# `block_artist` blocks every item by that item's artist, and `unblock_artist` lifts that. So for any attribute.
ATTRIBUTE_PREFIXES: dict[Role, str] = {"block": "block_", "unblock": "unblock_"}
UNKNOWN_WEIGHT = 1.0
MAX_DESCRIBED = 100

TYPE_BY_NAME = {name: event_type for event_type in EVENT_TYPES for name in event_type.names.split()}
WEIGHTS = {name: event_type.weight for name, event_type in TYPE_BY_NAME.items()}


def names_with_role(role: Role) -> list[str]:
    return [name for name, event_type in TYPE_BY_NAME.items() if event_type.role == role]


PURCHASES = names_with_role("purchase")
REFUNDS = names_with_role("refund")


@lru_cache(maxsize=1000)
def event_name(text: str) -> str:
    """One event name, spelt as a load spells those in a table: "Add to cart" is add_to_cart."""
    return as_names(pl.Series([text.strip()]))[0]


def type_of(name: str) -> EventType | None:
    """The type of an event name, or None if the name is unknown. `block_artist` has the type of `block`."""
    for role, prefix in ATTRIBUTE_PREFIXES.items():
        if name.startswith(prefix):
            return TYPE_BY_NAME[role]
    return TYPE_BY_NAME.get(name)


def is_known(name: str) -> bool:
    return type_of(name) is not None


def weight_of(name: str, chosen: Mapping[str, float]) -> float:
    """The weight of an event name. `chosen` are the universe's own weights, which replace the defaults."""
    if name in chosen:
        return chosen[name]
    event_type = type_of(name)
    return event_type.weight if event_type else UNKNOWN_WEIGHT


def event_weight(columns: Collection[str], chosen: Mapping[str, float]) -> pl.Expr:
    """Each row's `weight_of`, for a log with these columns."""
    weights = {**WEIGHTS, **chosen}
    weight = pl.lit(UNKNOWN_WEIGHT)
    if "event" in columns:
        for role, prefix in ATTRIBUTE_PREFIXES.items():
            weight = pl.when(pl.col("event").str.starts_with(prefix)).then(WEIGHTS[role]).otherwise(weight)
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
    """The most common event names, each with its number of rows and its default weight."""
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
        for name, rows in counts.head(MAX_DESCRIBED).rows()
    ]

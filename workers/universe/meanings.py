"""Which event names are impressions, outcomes and blocks. All of it is derived from the table in reading/events.py."""

import polars as pl

from workers.reading.events import ATTRIBUTE_PREFIXES, TYPE_BY_NAME, Role, names_with_role

# What can come of an impression. Each is a column of the impressions table.
OUTCOMES = ("click", "like", "complete", "convert")
# By event name: "impression", or the outcome that a ranker learns from it.
MEANINGS = {name: event_type.meaning for name, event_type in TYPE_BY_NAME.items() if event_type.meaning}


def _names_meaning(wanted: str) -> tuple[str, ...]:
    return tuple(name for name, meaning in MEANINGS.items() if meaning == wanted)


IMPRESSIONS = _names_meaning("impression")
CLICKS = _names_meaning("click")
CONVERSIONS = _names_meaning("convert")
BLOCKS = tuple(names_with_role("block"))
UNBLOCKS = tuple(names_with_role("unblock"))
# ("block_", "unblock_"), each of which is followed by the name of an attribute.
BLOCK_PREFIXES = tuple(ATTRIBUTE_PREFIXES.values())


def is_block(name: str) -> bool:
    return name in BLOCKS or name.startswith(ATTRIBUTE_PREFIXES["block"])


def is_unblock(name: str) -> bool:
    return name in UNBLOCKS or name.startswith(ATTRIBUTE_PREFIXES["unblock"])


def has_role(names: pl.Expr, role: Role) -> pl.Expr:
    """`is_block` or `is_unblock`, for a column of event names."""
    return names.is_in(names_with_role(role)) | names.str.starts_with(ATTRIBUTE_PREFIXES[role])


def blocked_attribute(names: pl.Expr) -> pl.Expr:
    """The attribute that each event name blocks or unblocks: "artist" for `block_artist`, and null for `block`."""
    any_prefix = "|".join(BLOCK_PREFIXES)
    return names.str.extract(f"^(?:{any_prefix})(.+)$")

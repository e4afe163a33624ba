"""What an event's name says about a request's item, and which names block one."""

from workers.reading.events import PURCHASES

# What can come of an impression. Each is a column of the impressions table.
OUTCOMES = ("click", "like", "complete", "convert")
IMPRESSIONS = ("impression", "shown", "exposure")
CLICKS = ("click", "clicked", "product_clicked", "select_item")
# By event name: "impression", or the outcome that a ranker learns from it.
MEANINGS = {
    **dict.fromkeys(IMPRESSIONS, "impression"),
    **dict.fromkeys(CLICKS, "click"),
    **dict.fromkeys(("like", "liked"), "like"),
    "complete": "complete",
    **dict.fromkeys(("convert", "conversion", *PURCHASES), "convert"),
}
BLOCKS = ("block", "hide", "dislike", "disliked", "report")
UNBLOCKS = ("unblock", "unhide")


def is_block(name: str) -> bool:
    return name in BLOCKS or name.startswith("block_")


def is_unblock(name: str) -> bool:
    return name in UNBLOCKS or name.startswith("unblock_")

"""The last stage: what a user must not be shown, and a list that is not all of one kind."""

import numpy as np

from workers.core.matrices import Array
from workers.features.catalogue import Catalogue
from workers.features.log import FIRST_ATTRIBUTE_BLOCK, ITEM_BLOCK, LIKED, SKIPPED, UNBLOCK, Log
from workers.recommendations.interactions import UserHistory

MAX_SKIPS = 3
# Each item of a category that is in the list already leaves the next one this much of its score.
REPEAT_DISCOUNT = 0.85
REFUSALS = ("", "blocked", "has a blocked attribute", "skipped again and again")
BLOCKED, BLOCKED_ATTRIBUTE, OFTEN_SKIPPED = 1, 2, 3


def refusals(user: UserHistory, catalogue: Catalogue) -> Array:
    """For each item, why the user must not be shown it, as an index into `REFUSALS`. 0 if they may."""
    refused = np.zeros(len(catalogue), np.int8)
    refused[_often_skipped(user.log)] = OFTEN_SKIPPED
    blocks = _standing_blocks(user.log, catalogue)
    for kind, value in blocks:
        if kind != ITEM_BLOCK:
            refused[catalogue.groups[:, kind - FIRST_ATTRIBUTE_BLOCK] == value] = BLOCKED_ATTRIBUTE
    for items in blocks.values():
        refused[items] = BLOCKED
    return refused


def _often_skipped(log: Log) -> list[int]:
    """The items that a user has skipped `MAX_SKIPS` times since they last liked them."""
    skips = np.flatnonzero(log.having(SKIPPED) & (log.blocks == 0))
    items = []
    for item in np.flatnonzero(np.bincount(log.item[skips]) >= MAX_SKIPS):
        last_like = np.flatnonzero(log.having(LIKED) & (log.item == item)).max(initial=-1)
        skipped_since = log.item[skips[skips > last_like]]
        if np.count_nonzero(skipped_since == item) >= MAX_SKIPS:
            items.append(int(item))
    return items


def _standing_blocks(log: Log, catalogue: Catalogue) -> dict[tuple[int, int], list[int]]:
    """The blocks that have not been lifted: by kind of block and blocked value, the items that were named."""
    standing: dict[tuple[int, int], list[int]] = {}
    rows = np.flatnonzero(log.blocks)
    for item, code in zip(log.item[rows].tolist(), log.blocks[rows].tolist(), strict=True):
        kind = code % UNBLOCK
        value = 0 if kind == ITEM_BLOCK else int(catalogue.groups[item, kind - FIRST_ATTRIBUTE_BLOCK])
        # An item that lacks the attribute is blocked alone.
        blocked = (kind, value) if value else (ITEM_BLOCK, item)
        if code > UNBLOCK:
            standing.pop(blocked, None)
        else:
            standing.setdefault(blocked, []).append(item)
    return standing


def diversify(scores: Array, categories: Array, count: int) -> tuple[Array, Array]:
    """The indices of the best `count` items once repeats of a category are discounted, and their new scores."""
    order = np.lexsort((-scores, categories))
    grouped = categories[order]
    rank_in_category = np.arange(len(order)) - np.searchsorted(grouped, grouped)
    rank_in_category[grouped == 0] = 0  # Items with no category are not alike.
    discounted = scores[order] * REPEAT_DISCOUNT**rank_in_category
    best = np.argsort(-discounted, kind="stable")[:count]
    return order[best], discounted[best]

"""The last stage: what a user must not be shown, and a list that is not all of one kind."""

import numpy as np

from workers.core.matrices import Array
from workers.features.catalogue import Catalogue
from workers.features.log import LIFTS, LIKED, SKIPPED, Log
from workers.recommendations.ground import Visitor

MAX_SKIPS = 3
# Each item of a category that is in the list already leaves the next one this much of its score.
SPREAD = 0.85
REFUSALS = ("", "blocked", "has a blocked attribute", "skipped again and again")


def refusals(visitor: Visitor, catalogue: Catalogue) -> Array:
    """For each item, a place in `REFUSALS`."""
    log = visitor.log
    refused = np.zeros(len(catalogue), np.int8)
    skips = np.flatnonzero(log.having(SKIPPED) & (log.blocks == 0))
    for item in np.flatnonzero(np.bincount(log.item[skips]) >= MAX_SKIPS):
        since = np.flatnonzero(log.having(LIKED) & (log.item == item)).max(initial=-1)
        refused[item] = 3 * (np.count_nonzero(log.item[skips[skips > since]] == item) >= MAX_SKIPS)
    blocks = _standing_blocks(log, catalogue)
    for kind, value in blocks:
        if kind > 1:
            refused[catalogue.groups[:, kind - 2] == value] = 2
    refused[[item for items in blocks.values() for item in items]] = 1
    return refused


def _standing_blocks(log: Log, catalogue: Catalogue) -> dict[tuple[int, int], list[int]]:
    """Those that have not been lifted: by kind of block and the value that is blocked, the items that were named."""
    standing: dict[tuple[int, int], list[int]] = {}
    rows = np.flatnonzero(log.blocks)
    for item, code in zip(log.item[rows].tolist(), log.blocks[rows].tolist(), strict=True):
        kind = code % LIFTS
        value = int(catalogue.groups[item, kind - 2]) if kind > 1 else 0
        # An item that lacks the attribute is blocked alone.
        blocked = (kind, value) if value else (1, item)
        if code > LIFTS:
            standing.pop(blocked, None)
        else:
            standing.setdefault(blocked, []).append(item)
    return standing


def spread_out(scores: Array, categories: Array, count: int) -> tuple[Array, Array]:
    """The places of the list, and their scores after the discount."""
    order = np.lexsort((-scores, categories))
    grouped = categories[order]
    before = (np.arange(len(order)) - np.searchsorted(grouped, grouped)) * (grouped > 0)
    discounted = scores[order] * SPREAD**before
    best = np.argsort(-discounted, kind="stable")[:count]
    return order[best], discounted[best]

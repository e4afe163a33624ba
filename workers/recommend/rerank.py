"""The last stage: what a user must not be shown, and a list that is not all of one kind."""

import numpy as np

from workers.features.catalogue import Catalogue
from workers.features.log import LIKED, SKIPPED
from workers.matrices import Array
from workers.recommend.ground import Visitor

MAX_SKIPS = 3
# Each item of a category that is in the list already leaves the next one this much of its score.
SPREAD = 0.85
REFUSALS = ("", "blocked", "has a blocked attribute", "skipped again and again")


def refusals(visitor: Visitor, catalogue: Catalogue) -> Array:
    """For each item, a place in `REFUSALS`."""
    log, refused = visitor.log, np.zeros(len(catalogue), np.int8)
    skips = np.flatnonzero(log.having(SKIPPED))
    for item in np.flatnonzero(np.bincount(log.item[skips]) >= MAX_SKIPS):
        since = np.flatnonzero(log.having(LIKED) & (log.item == item)).max(initial=-1)
        refused[item] = 3 * (np.count_nonzero(log.item[skips[skips > since]] == item) >= MAX_SKIPS)
    for kind in np.unique(log.blocks[log.blocks > 1]):
        values = catalogue.groups[:, kind - 2]
        refused[np.isin(values, values[log.item[log.blocks == kind]]) & (values > 0)] = 2
    refused[log.item[log.blocks > 0]] = 1
    return refused


def spread_out(scores: Array, categories: Array, count: int) -> tuple[Array, Array]:
    """The places of the list, and their scores after the discount."""
    order = np.lexsort((-scores, categories))
    grouped = categories[order]
    before = (np.arange(len(order)) - np.searchsorted(grouped, grouped)) * (grouped > 0)
    discounted = scores[order] * SPREAD**before
    best = np.argsort(-discounted, kind="stable")[:count]
    return order[best], discounted[best]

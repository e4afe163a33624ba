"""Item vectors by word2vec on sessions, after Grbovic and Cheng 2018."""

import numpy as np

from workers.core.matrices import Array
from workers.core.skipgram import skip_gram
from workers.features import MINUTE
from workers.features.catalogue import PRICE_BAND, REGION, Catalogue
from workers.features.log import BRIEF, CONVERTED, LIKED, Log

WIDTH = 32
WINDOW = 5
CONVERSION_WITHIN = 15 * MINUTE
TRAINING_WORDS = 2_000_000


def sessions(log: Log, gap: float) -> tuple[Log, Array]:
    """What was liked for more than a moment, and the row at which each session starts."""
    liked = log[log.having(LIKED) & ~log.having(BRIEF) & (log.item > 0)]
    breaks = (np.diff(liked.user, prepend=-1) != 0) | (np.diff(liked.time, prepend=0) > gap)
    return liked, np.append(np.flatnonzero(breaks), len(liked))


def conversions_after(liked: Log, catalogue: Catalogue) -> Array:
    """For each row, the item that the user converted on soon after, if its region or price band agrees; or -1."""
    converting = np.flatnonzero(liked.having(CONVERTED))
    if not len(converting):
        return np.full(len(liked), -1)
    rows = np.arange(len(liked))
    later = converting[np.searchsorted(converting, rows, "right").clip(max=len(converting) - 1)]
    soon = (later > rows) & (liked.user[later] == liked.user) & (liked.time[later] - liked.time <= CONVERSION_WITHIN)
    own, other = (catalogue.groups[items][:, [REGION, PRICE_BAND]] for items in (liked.item, liked.item[later]))
    return np.where(soon & ((own == other) & (own > 0)).any(axis=1), liked.item[later], -1)


def epochs_for(words: int) -> int:
    return int(np.clip(TRAINING_WORDS // max(1, words), 1, 20))


def item_vectors(log: Log, catalogue: Catalogue, gap: float) -> Array:
    """(items, width), with zeros for an item that was never in a session with another."""
    liked, starts = sessions(log, gap)
    in_company = np.repeat(np.diff(starts) > 1, np.diff(starts))
    if not in_company.any():
        return np.zeros((len(catalogue), WIDTH), np.float32)
    # Negatives from the same region, or the vectors would learn little but regions.
    regions = catalogue.groups[:, REGION]
    extras = conversions_after(liked, catalogue)
    vectors = skip_gram(liked.item, starts, len(catalogue), WIDTH, WINDOW, epochs_for(len(liked)), regions, extras)
    return vectors * (np.bincount(liked.item[in_company], minlength=len(catalogue)) > 0)[:, None]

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
    """The rows that show more than brief interest, and where each session starts among them (and last, their end)."""
    liked = log[log.having(LIKED) & ~log.having(BRIEF) & (log.item > 0)]
    is_new_user = np.diff(liked.user, prepend=-1) != 0
    follows_pause = np.diff(liked.time, prepend=0) > gap
    return liked, np.append(np.flatnonzero(is_new_user | follows_pause), len(liked))


def conversions_after(liked: Log, catalogue: Catalogue) -> Array:
    """For each row, the item that the user converted on soon after, if its region or price band agrees; or -1."""
    converting = np.flatnonzero(liked.having(CONVERTED))
    if not len(converting):
        return np.full(len(liked), -1)
    rows = np.arange(len(liked))
    later = converting[np.searchsorted(converting, rows, "right").clip(max=len(converting) - 1)]
    soon = (later > rows) & (liked.user[later] == liked.user) & (liked.time[later] - liked.time <= CONVERSION_WITHIN)
    region_and_price = catalogue.groups[:, [REGION, PRICE_BAND]]
    own = region_and_price[liked.item]
    converted = region_and_price[liked.item[later]]
    agrees = ((own == converted) & (own > 0)).any(axis=1)
    return np.where(soon & agrees, liked.item[later], -1)


def epochs_for(words: int) -> int:
    return int(np.clip(TRAINING_WORDS // max(1, words), 1, 20))


def item_vectors(log: Log, catalogue: Catalogue, gap: float) -> Array:
    """(items, width), with zeros for an item that was never in a session with another."""
    liked, starts = sessions(log, gap)
    in_longer_session = np.repeat(np.diff(starts) > 1, np.diff(starts))
    if not in_longer_session.any():
        return np.zeros((len(catalogue), WIDTH), np.float32)
    # Negatives from the same region, or the vectors would learn little but regions.
    regions = catalogue.groups[:, REGION]
    extras = conversions_after(liked, catalogue)
    vectors = skip_gram(liked.item, starts, len(catalogue), WIDTH, WINDOW, epochs_for(len(liked)), regions, extras)
    was_trained = np.bincount(liked.item[in_longer_session], minlength=len(catalogue)) > 0
    return vectors * was_trained[:, None]

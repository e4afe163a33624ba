"""A user as they stood some days before the end."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from workers.core.matrices import Array, Sparse, randomised_svd, row_means, sparse_from_entries
from workers.core.skipgram import skip_gram
from workers.features import DAY, SESSION_GAP
from workers.features.catalogue import CATEGORY, PRICE_BAND, REGION, Catalogue
from workers.features.item_vectors import WINDOW, epochs_for, item_vectors, sessions
from workers.features.log import LIKED, Log
from workers.history.history import History

WINDOWS = (1, 2, 5, 7, 14, 21, 30, 60)
# The windows, each one's double (to measure a trend against), and all time.
EDGES = np.array(sorted({*WINDOWS, *(2 * days for days in WINDOWS), 10**6}))
HALF_LIVES = (15, 60, 180)
SEQUENCE_DAYS = 60
PREFERENCES = [CATEGORY, REGION, PRICE_BAND]
VECTOR_WIDTH = 6
TASTE_HALF_LIFE = 90 * DAY


def activity(then: History, kinds: list[str]) -> tuple[Array, Array]:
    """Dense features, and (users, days, kinds) daily counts with the latest day last. The first kind is asked about."""
    place_of = np.array([kinds.index(kind) if kind in kinds else -1 for kind in then.kinds])
    events = then.events.where(place_of[then.events["kind"]] >= 0)
    age = events.day
    kind = place_of[events["kind"]]
    shape = (then.users, len(kinds))
    cell = events.user * len(kinds) + kind
    windows = np.searchsorted(EDGES, WINDOWS)

    def summed(weights: Array | None) -> Array:
        """(users, kinds, edges), from the cut-off back to each edge."""
        bands = cell * len(EDGES) + np.searchsorted(EDGES, age, "right")
        return np.bincount(bands, weights, np.prod(shape) * len(EDGES)).reshape(*shape, -1).cumsum(axis=2)

    counts = summed(events["count"])
    active_days = summed(None)
    values = summed(events["value"])
    in_window = counts[..., windows]
    in_window_before = counts[..., np.searchsorted(EDGES, 2 * np.array(WINDOWS))] - in_window
    trend = np.log1p(in_window) - np.log1p(in_window_before)

    days_since_last, days_since_first = np.full((2, *shape), np.nan)
    np.fmin.at(days_since_last.reshape(-1), cell, age)
    np.fmax.at(days_since_first.reshape(-1), cell, age)
    all_active_days = active_days[..., -1]
    gaps = np.where(all_active_days > 1, all_active_days - 1, np.nan)
    mean_gap = (days_since_first - days_since_last + 1) / gaps
    decayed = [np.bincount(cell, 0.5 ** (age / half_life), np.prod(shape)).reshape(shape) for half_life in HALF_LIVES]
    magnitudes = [
        in_window,
        active_days[..., [*windows[3:], -2, -1]],  # In a week or more, the longest doubled window, and all time.
        values[:, 0, [windows[-2], -2, -1]],
        days_since_last,
        days_since_first,
        mean_gap,
        *decayed,
        (days_since_last + 1) / mean_gap,  # How much of the usual gap has passed.
        30 * all_active_days / (days_since_first + 30),  # Active days a month, since the first.
        30 * all_active_days / then.period.days,
        (counts + values)[:, 0, -1] / (all_active_days[:, 0] + 1),
    ]
    blocks = [block.reshape(then.users, -1) for block in (*map(np.log1p, magnitudes), trend)]
    dense = np.hstack(blocks, dtype=np.float32, casting="same_kind")

    daily = np.zeros((then.users, SEQUENCE_DAYS, len(kinds)), np.float16)
    recent = age < SEQUENCE_DAYS
    daily[events.user[recent], SEQUENCE_DAYS - 1 - age[recent], kind[recent]] = np.log1p(events["count"][recent])
    return dense, daily


@dataclass
class Tastes:
    """What users prefer. Its vectors are learnt once, from before the held-out period."""

    liked: Log
    groups: Array
    vectors: Array
    end: int

    @classmethod
    def learn(cls, log: Log, catalogue: Catalogue, end: int, back: int) -> "Tastes":
        early = log[log.time <= end - back * DAY]
        groups = catalogue.groups[:, PREFERENCES]
        of_items = item_vectors(early, catalogue, SESSION_GAP)
        vectors = [of_items @ randomised_svd(of_items, VECTOR_WIDTH)[0]] if of_items.any() else [of_items[:, :0]]
        # A preference is a category, region and price band together, and sessions are sentences of those too.
        kinds, kind_of = np.unique(groups, axis=0, return_inverse=True)
        liked, starts = sessions(early, SESSION_GAP)
        if len(kinds) > 2 and len(liked):
            epochs = epochs_for(4 * len(liked))
            of_kinds = skip_gram(kind_of[liked.item], starts, len(kinds), VECTOR_WIDTH, WINDOW, epochs)
            vectors.append(of_kinds[kind_of])
        return cls(log[log.having(LIKED)], groups, np.hstack(vectors), end)

    def of(self, keys: Array, back: int) -> tuple[Array, Array]:
        """Each user's mean vectors; and their favourite category, region and price band, alone and in pairs."""
        cut = self.end - back * DAY
        liked = self.liked[slice(*np.searchsorted(self.liked.user, [keys[0], keys[-1] + 1]))]
        places = np.searchsorted(keys, liked.user)
        own = (keys[places] == liked.user) & (liked.time <= cut)
        weights = 0.5 ** np.minimum((cut - liked.time[own]) / TASTE_HALF_LIFE, 20)
        shares = row_means(sparse_from_entries(places[own], liked.item[own], weights, (len(keys), len(self.groups))))
        favourites = [_favourite(shares, values) for values in self.groups.T]
        crosses = [(one << 31) + other for one, other in combinations(favourites, 2)]
        return shares @ self.vectors, np.column_stack([*favourites, *crosses])


def _favourite(shares: Sparse, values: Array) -> Array:
    """Each user's most liked value of one attribute. `shares` is (users, items), and `values` has each item's."""
    if not values.any():
        return np.zeros(shares.shape[0], np.int64)
    one_hot = sparse_from_entries(np.arange(len(values)), values, values > 0, (len(values), values.max() + 1))
    return (shares @ one_hot).argmax(axis=1).astype(np.int64).ravel()

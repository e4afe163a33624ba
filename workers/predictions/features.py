"""A user as they stood some days before the end."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from workers.core.matrices import Array, factors, row_means, tally
from workers.core.skipgram import skip_gram
from workers.features import DAY, HOUR
from workers.features.catalogue import CATEGORY, PRICE_BAND, REGION, Catalogue
from workers.features.item_vectors import WINDOW, epochs_for, item_vectors, sessions
from workers.features.log import LIKED, Log
from workers.history.history import History

WINDOWS = (1, 2, 5, 7, 14, 21, 30, 60)
# Beside them, so that every window has one twice as long to change against.
EDGES = np.array(sorted({*WINDOWS, *(2 * days for days in WINDOWS), 10**6}))
HALF_LIVES = (15, 60, 180)
SEQUENCE_DAYS = 60
PREFERENCES = [CATEGORY, REGION, PRICE_BAND]
VECTOR_WIDTH = 6
SESSION_GAP = 3 * HOUR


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
    days = summed(None)
    values = summed(events["value"])
    before = counts[..., np.searchsorted(EDGES, 2 * np.array(WINDOWS))] - counts[..., windows]
    last, first = np.full((2, np.prod(shape)), np.nan)
    np.fmin.at(last, cell, age)
    np.fmax.at(first, cell, age)
    last = last.reshape(shape)
    first = first.reshape(shape)
    ever = days[..., -1]
    # How long they usually take between two, and how much of that has passed.
    gap = (first - last + 1) / np.where(ever > 1, ever - 1, np.nan)
    fading = [np.bincount(cell, 0.5 ** (age / half), np.prod(shape)).reshape(shape) for half in HALF_LIVES]
    sizes = [
        counts[..., windows],
        days[..., [*windows[3:], -2, -1]],
        values[:, 0, [windows[-2], -2, -1]],
        last,
        first,
        gap,
        *fading,
    ]
    ratios = [
        (last + 1) / gap,
        30 * ever / (first + 30),
        30 * ever / then.period.days,
        (counts + values)[:, 0, -1] / (ever[:, 0] + 1),
    ]
    blocks = [*map(np.log1p, sizes + ratios), np.log1p(counts[..., windows]) - np.log1p(before)]
    daily = np.zeros((then.users, SEQUENCE_DAYS, len(kinds)), np.float16)
    recent = age < SEQUENCE_DAYS
    daily[events.user[recent], SEQUENCE_DAYS - 1 - age[recent], kind[recent]] = np.log1p(events["count"][recent])
    return np.hstack([block.reshape(then.users, -1) for block in blocks], dtype=np.float32, casting="same_kind"), daily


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
        vectors = [of_items @ factors(of_items, VECTOR_WIDTH)[0]] if of_items.any() else [of_items[:, :0]]
        # A preference is a category, region and price band together, and sessions are sentences of those too.
        kinds, kind_of = np.unique(groups, axis=0, return_inverse=True)
        liked, starts = sessions(early, SESSION_GAP)
        if len(kinds) > 2 and len(liked):
            vectors.append(
                skip_gram(kind_of[liked.item], starts, len(kinds), VECTOR_WIDTH, WINDOW, epochs_for(4 * len(liked)))[
                    kind_of
                ]
            )
        return cls(log[log.having(LIKED)], groups, np.hstack(vectors), end)

    def of(self, keys: Array, back: int) -> tuple[Array, Array]:
        """Each user's mean vectors; and their favourite category, region and price band, alone and in pairs."""
        cut = self.end - back * DAY
        liked = self.liked[slice(*np.searchsorted(self.liked.user, [keys[0], keys[-1] + 1]))]
        places = np.searchsorted(keys, liked.user)
        own = (keys[places] == liked.user) & (liked.time <= cut)
        weights = 0.5 ** np.minimum((cut - liked.time[own]) / (90 * DAY), 20)
        shares = row_means(tally(places[own], liked.item[own], weights, (len(keys), len(self.groups))))
        favourites = []
        for values in self.groups.T:
            by_value = shares @ tally(np.arange(len(values)), values, values > 0, (len(values), values.max() + 1))
            favourites.append(
                by_value.argmax(axis=1).astype(np.int64).ravel() if values.any() else np.zeros(len(keys), np.int64)
            )
        crosses = [(one << 31) + other for one, other in combinations(favourites, 2)]
        return shares @ self.vectors, np.column_stack([*favourites, *crosses])

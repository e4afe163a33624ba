"""How often everyone saw, clicked, liked and completed each thing, up to any whole hour."""

import numba
import numpy as np
import polars as pl

from workers.core.matrices import Array
from workers.features import HOUR
from workers.features.log import CLICKED, COMPLETED, EVENT, LIKED, SHOWN, Log

# Each rate is hits over tries.
RATES = ("click", "like", "completion")
HOUR_BITS = 20
CODE_BITS = 37


def tries_and_hits(log: Log) -> Array:
    """(rows, rates, 2)"""
    shown = log.having(SHOWN)
    event = log.having(EVENT)
    pairs = [shown, log.having(CLICKED), event, event & log.having(LIKED), shown | event, log.having(COMPLETED)]
    return np.column_stack(pairs).reshape(len(log), len(RATES), 2)


def _hour(time: Array) -> Array:
    return (time // HOUR).clip(0, 2**HOUR_BITS - 1)


def _key(codes: Array, kinds: Array) -> Array:
    return (kinds.astype(np.int64) << CODE_BITS | codes.astype(np.int64) % 2**CODE_BITS) << HOUR_BITS


class Tallies:
    def __init__(self, log: Log, codes: Array) -> None:
        """`codes` is (rows, kinds of thing): which item, category, context… each row counts toward. 0 is none."""
        counts = pl.DataFrame(tries_and_hits(log).reshape(len(log), 2 * len(RATES)))
        hours = _hour(log.time)
        grouped = pl.concat(
            counts.with_columns(key=_key(column, np.array(kind)) | hours).filter(column != 0).group_by("key").sum()
            for kind, column in enumerate(codes.T)
        ).sort("key")
        self.keys = grouped["key"].to_numpy()
        self.end = log.end // HOUR + 1
        self.sums = np.zeros((grouped.height + 1, len(RATES), 2), np.uint32)
        # They may wrap around, and their differences are right all the same.
        np.cumsum(grouped.drop("key").to_numpy().reshape(-1, len(RATES), 2), axis=0, dtype=np.uint32, out=self.sums[1:])

    def before(self, time: Array, codes: Array, kinds: Array, hours: Array | int = 2**HOUR_BITS) -> Array:
        """(rows, things, rates, 2), over so many whole hours before each time.

        Past the log's end, windows stop there, or every item would look forgotten a day after each load.
        """
        keys = _key(codes, kinds)
        stop = np.minimum(_hour(time), self.end)[:, None]
        return _between(self.keys, self.sums, keys | np.maximum(stop - hours, 0), keys | stop)


@numba.njit(nogil=True, cache=True)
def _between(keys: Array, sums: Array, low: Array, high: Array) -> Array:
    """The counts of the keys from each `low` up to its `high`. A request's rows often ask as the one before did."""
    counts = np.empty((*low.shape, len(RATES), 2), np.float32)
    for thing in range(low.shape[1]):
        first = last = 0
        for row in range(len(low)):
            if not row or low[row, thing] != low[row - 1, thing] or high[row, thing] != high[row - 1, thing]:
                first = np.searchsorted(keys, low[row, thing])
                last = np.searchsorted(keys, high[row, thing])
            for rate in range(len(RATES)):
                for side in range(2):
                    counts[row, thing, rate, side] = np.uint32(sums[last, rate, side] - sums[first, rate, side])
    return counts


def smoothed(counts: Array, prior: Array | float, weight: float) -> Array:
    return ((counts[..., 1] + weight * prior) / (counts[..., 0] + weight)).clip(1e-4, 1 - 1e-4)


def logit(chance: Array) -> Array:
    return np.log(chance / (1 - chance))

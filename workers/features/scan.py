"""Look back through one user's history from each cut-off. Compiled, since every row has a cut-off of its own.

The log is sorted by user and then by time. A query is a user and a cut-off time, `cut`. `visible` finds each query's
rows of the log, from `first` up to but not including `stop`.
"""

import numba
import numpy as np

from workers.core.matrices import Array
from workers.features import DAY, HOUR, MINUTE
from workers.features.log import CLICKED, COMPLETED, LIKED, SHOWN, SKIPPED

LOOK_BACK = 300
WINDOWS = {"hour": HOUR, "day": DAY, "week": 7 * DAY}
SPANS = tuple(WINDOWS.values())
# How many of a query's codes are also counted by window.
WINDOWED_CODES = 2
SEQUENCES = ("liked", "completed", "skipped")
LENGTH = 20
# A pause this long, or another context, starts a new session of the liked sequence.
SEQUENCE_SESSION_GAP = 30 * MINUTE
HALF_LIFE = 14 * DAY


@numba.njit(nogil=True, cache=True)
def visible(users: Array, times: Array, user: Array, cut: Array) -> tuple[Array, Array]:
    """For each query, the range of its user's latest rows before its cut-off. The other scans read only that range."""
    first = np.searchsorted(users, user)
    stop = np.searchsorted(users, user, "right")
    for query in range(len(user)):
        stop[query] = first[query] + np.searchsorted(times[first[query] : stop[query]], cut[query])
    return np.maximum(first, stop - LOOK_BACK), stop


@numba.njit(nogil=True, cache=True, fastmath=True)
def count_matches(
    first: Array, stop: Array, cut: Array, wanted: Array, times: Array, row_codes: Array, sums: Array
) -> Array:
    """For each of a query's `wanted` codes, add up `sums` over its rows that have the same code. 0 matches nothing.

    The result is (queries, matches, columns of `sums`). The matches are every code over all those rows, and then each
    of the first `WINDOWED_CODES` codes over each of the `WINDOWS`.
    """
    codes = wanted.shape[1]
    totals = np.zeros((len(first), codes + WINDOWED_CODES * len(SPANS), sums.shape[1]), np.float32)
    for query in range(len(first)):
        for row in range(first[query], stop[query]):
            for code in range(codes):
                if wanted[query, code] == 0 or wanted[query, code] != row_codes[row, code]:
                    continue
                for column in range(sums.shape[1]):
                    totals[query, code, column] += sums[row, column]
                for window in range(len(SPANS) if code < WINDOWED_CODES else 0):
                    if cut[query] - times[row] <= SPANS[window]:
                        for column in range(sums.shape[1]):
                            totals[query, codes + code * len(SPANS) + window, column] += sums[row, column]
    return totals


@numba.njit(nogil=True, cache=True)
def sequences(first: Array, stop: Array, flags: Array, items: Array) -> Array:
    """The log's row numbers in each of `SEQUENCES`, newest first and padded with -1: (queries, sequences, length)."""
    found = np.full((len(first), len(SEQUENCES), LENGTH), -1, np.int64)
    clicked = np.empty(LOOK_BACK, np.int32)
    for query in range(len(first)):
        lengths = np.zeros(len(SEQUENCES), np.int64)
        clicks = 0
        for row in range(stop[query] - 1, first[query] - 1, -1):
            flag = flags[row]
            # Shown but not liked. It counts as skipped, unless a later row is a click on the same item.
            passed_over = flag & (SHOWN | LIKED) == SHOWN
            if flag & (SHOWN | CLICKED) == CLICKED:  # A live click, whose impression is an earlier row.
                clicked[clicks] = items[row]
                clicks += 1
            elif passed_over and clicks:
                passed_over = items[row] not in clicked[:clicks]
            in_sequence = (flag & LIKED != 0, flag & COMPLETED != 0, passed_over or flag & SKIPPED != 0)
            for kind, belongs in enumerate(in_sequence):
                length = lengths[kind]
                if not belongs or length == LENGTH:
                    continue
                repeats_last = length > 0 and items[found[query, kind, length - 1]] == items[row]
                if not repeats_last:
                    found[query, kind, length] = row
                    lengths[kind] += 1
    return found


@numba.njit(nogil=True, cache=True, fastmath=True)
def tastes(first: Array, stop: Array, times: Array, flags: Array, items: Array, vectors: Array) -> Array:
    """(queries, 2, width): the mean vector of what was liked and of what was not, the latest counting most."""
    means = np.zeros((len(first), 2, vectors.shape[1]), np.float32)
    for query in range(len(first)):
        total = np.zeros(2, np.float32)
        for row in range(first[query], stop[query]):
            if flags[row] == 0:
                continue
            side = int(flags[row] & LIKED == 0)  # 0 for liked, and 1 for the rest.
            weight = np.float32(0.5 ** ((times[stop[query] - 1] - times[row]) / HALF_LIFE))
            if flags[row] & COMPLETED:
                weight *= np.float32(2)
            total[side] += weight
            for axis in range(vectors.shape[1]):
                means[query, side, axis] += weight * vectors[items[row], axis]
        for side in range(2):
            means[query, side] /= max(total[side], np.float32(1e-9))
    return means

"""word2vec's skip-gram with negative sampling (Mikolov et al. 2013), compiled, on numbered words.

A word's whole window shares one draw of negatives (Ji et al. 2016), which keeps them in the processor's cache.
Threads update the vectors without locks, so two runs differ slightly.
"""

import numba
import numpy as np

from workers.core.matrices import Array, unit_rows
from workers.core.parallel import THREADS, in_threads

NEGATIVES = 4
# Nearly three times the usual, which one pass over a budget of words needs.
LEARNING_RATE = 0.07
POOL = 2_000_000


def skip_gram(
    words: Array,
    starts: Array,
    vocabulary: int,
    width: int,
    window: int,
    epochs: int = 1,
    groups: Array | None = None,
    extras: Array | None = None,
) -> Array:
    """A centred unit vector per word. Sentence `i` is `words[starts[i] : starts[i + 1]]`.

    With `groups`, one per word, every other negative comes from the word's own. `extras` has, for each place, one
    more word that it should foretell, or -1.
    """
    rng = np.random.default_rng(0)
    vectors = (rng.random((vocabulary, width), np.float32) * 2 - 1) / np.float32(width)
    outputs = np.zeros_like(vectors)
    pool, ranges = _pool(np.bincount(words, minlength=vocabulary), np.zeros(vocabulary) if groups is None else groups)
    extras = np.zeros(0, np.int32) if extras is None else extras.astype(np.int32)
    order = np.concatenate([rng.permutation(len(starts) - 1) for _ in range(epochs)])
    threads = THREADS if vocabulary > 1000 else 1
    words = words.astype(np.int32)
    starts = starts.astype(np.int64)
    corpus = (words, starts, extras, pool, ranges)
    in_threads(
        lambda thread: _train(vectors, outputs, *corpus, order[thread::threads].copy(), window, thread), range(threads)
    )
    vectors += outputs  # Their sum also draws together words that meet, not only those with like company.
    return unit_rows(vectors - vectors.mean(axis=0))


def _pool(counts: Array, groups: Array) -> tuple[Array, Array]:
    """Words to draw negatives from, group by group, and for each word where its group starts and stops."""
    order = np.argsort(groups, kind="stable").astype(np.int32)
    chances = counts**0.75
    pool = np.repeat(order, np.ceil(chances[order] * POOL / chances.sum()).astype(int))
    return pool, np.column_stack([np.searchsorted(groups[pool], groups, side) for side in ("left", "right")])


@numba.njit(nogil=True, fastmath=True, cache=True)
def _train(
    vectors: Array,
    outputs: Array,
    words: Array,
    starts: Array,
    extras: Array,
    pool: Array,
    ranges: Array,
    order: Array,
    window: int,
    seed: int,
) -> None:
    np.random.seed(seed)  # noqa: NPY002 - numba's own generator
    targets = np.empty(1 + NEGATIVES, np.int32)
    change = np.empty(vectors.shape[1], np.float32)
    for done, sentence in enumerate(order):
        rate = np.float32(LEARNING_RATE * max(1 - done / len(order), 0.004))
        first = starts[sentence]
        stop = starts[sentence + 1]
        for place in range(first, stop):
            targets[0] = words[place]
            for negative in range(1, len(targets)):
                low, high = (ranges[words[place], 0], ranges[words[place], 1]) if negative % 2 else (0, len(pool))
                targets[negative] = pool[np.random.randint(low, high)]  # noqa: NPY002
            reach = 1 + np.random.randint(window)  # noqa: NPY002
            for near in range(max(first, place - reach), min(stop, place + reach + 1)):
                if near != place:
                    _learn(vectors, outputs, words[near], targets, rate, change)
            if len(extras) and extras[place] >= 0:
                targets[0] = extras[place]
                _learn(vectors, outputs, words[place], targets, rate, change)


@numba.njit(inline="always")
def _learn(vectors: Array, outputs: Array, word: int, targets: Array, rate: np.float32, change: Array) -> None:
    """Move a word toward the first target, and away from the others."""
    for axis in range(len(change)):
        change[axis] = 0
    for number in range(len(targets)):
        target = targets[number]
        if number and target == targets[0]:
            continue
        margin = np.float32(0)
        for axis in range(len(change)):
            margin += vectors[word, axis] * outputs[target, axis]
        chance = np.float32(1) / (np.float32(1) + np.exp(-max(margin, np.float32(-20))))
        step = rate * (np.float32(number == 0) - chance)
        for axis in range(len(change)):
            change[axis] += step * outputs[target, axis]
            outputs[target, axis] += step * vectors[word, axis]
    for axis in range(len(change)):
        vectors[word, axis] += change[axis]

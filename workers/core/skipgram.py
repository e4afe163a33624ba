"""word2vec's skip-gram with negative sampling (Mikolov et al. 2013), compiled by numba, on numbered words.

A word's whole window shares one draw of negatives (Ji et al. 2016), which keeps them in the processor's cache.
Threads update the vectors without locks, so two runs differ slightly.

It is hand-written for speed: benchmarks/node2vec.py times it beside PecanPy and fastnode2vec, which train with gensim.
"""

import numba
import numpy as np

from workers.core.matrices import Array, unit_rows
from workers.core.parallel import THREADS, in_threads

NEGATIVES = 4
# Nearly three times word2vec's usual rate, because training often makes only one pass.
LEARNING_RATE = 0.07
# The rate falls linearly, down to this share of where it starts.
MIN_RATE_SHARE = 0.004
# Negatives are drawn from a table of about this many entries, where a word appears in proportion to count ** 0.75.
UNIGRAM_TABLE_SIZE = 2_000_000
UNIGRAM_POWER = 0.75
# In a smaller vocabulary, threads would often overwrite each other's updates.
MIN_VOCABULARY_FOR_THREADS = 1000
# Keeps the sigmoid's exponential from overflowing.
MIN_LOGIT = -20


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

    `groups` has a group for each word of the vocabulary. Half of a word's negatives then come from its own group.
    `extras` has, for each position in `words`, one more word to predict from that position, or -1 for none.
    """
    if groups is None:
        groups = np.zeros(vocabulary)
    if extras is None:
        extras = np.zeros(0)
    words = words.astype(np.int32)
    starts = starts.astype(np.int64)
    extras = extras.astype(np.int32)
    table, group_ranges = _unigram_table(np.bincount(words, minlength=vocabulary), groups)

    rng = np.random.default_rng(0)
    vectors = (rng.random((vocabulary, width), np.float32) * 2 - 1) / np.float32(width)
    outputs = np.zeros_like(vectors)
    sentence_order = np.concatenate([rng.permutation(len(starts) - 1) for _ in range(epochs)])
    threads = THREADS if vocabulary > MIN_VOCABULARY_FOR_THREADS else 1

    def train_share(thread: int) -> None:
        sentences = sentence_order[thread::threads].copy()
        _train(vectors, outputs, words, starts, extras, table, group_ranges, sentences, window, thread)

    in_threads(train_share, range(threads))
    # Input vectors alone relate words with similar contexts. The sum also relates words that occur together.
    vectors += outputs
    return unit_rows(vectors - vectors.mean(axis=0))


def _unigram_table(counts: Array, groups: Array) -> tuple[Array, Array]:
    """The words to draw negatives from, sorted by group, and for each word its group's start and stop among them."""
    by_group = np.argsort(groups, kind="stable").astype(np.int32)
    weights = counts**UNIGRAM_POWER
    repeats = np.ceil(weights[by_group] * UNIGRAM_TABLE_SIZE / weights.sum()).astype(int)
    table = np.repeat(by_group, repeats)
    group_starts = np.searchsorted(groups[table], groups, side="left")
    group_stops = np.searchsorted(groups[table], groups, side="right")
    return table, np.column_stack([group_starts, group_stops])


@numba.njit(nogil=True, fastmath=True, cache=True)
def _train(
    vectors: Array,
    outputs: Array,
    words: Array,
    starts: Array,
    extras: Array,
    table: Array,
    group_ranges: Array,
    sentences: Array,
    window: int,
    random_state: int,
) -> None:
    np.random.seed(random_state)  # noqa: NPY002 - numba's own generator
    # The word to predict, then the negatives.
    targets = np.empty(1 + NEGATIVES, np.int32)
    update = np.empty(vectors.shape[1], np.float32)
    for done, sentence in enumerate(sentences):
        rate = np.float32(LEARNING_RATE * max(1 - done / len(sentences), MIN_RATE_SHARE))
        start = starts[sentence]
        stop = starts[sentence + 1]
        for position in range(start, stop):
            word = words[position]
            targets[0] = word
            for negative in range(1, len(targets)):
                if negative % 2:
                    entry = np.random.randint(group_ranges[word, 0], group_ranges[word, 1])  # noqa: NPY002
                else:
                    entry = np.random.randint(0, len(table))  # noqa: NPY002
                targets[negative] = table[entry]
            radius = 1 + np.random.randint(window)  # noqa: NPY002
            for context in range(max(start, position - radius), min(stop, position + radius + 1)):
                if context != position:
                    _sgd_step(vectors, outputs, words[context], targets, rate, update)
            if len(extras) and extras[position] >= 0:
                targets[0] = extras[position]
                _sgd_step(vectors, outputs, word, targets, rate, update)


@numba.njit(inline="always")
def _sgd_step(vectors: Array, outputs: Array, word: int, targets: Array, rate: np.float32, update: Array) -> None:
    """Move a word toward the first target, and away from the others. `update` is a buffer that calls share."""
    width = len(update)
    for axis in range(width):
        update[axis] = 0
    for number in range(len(targets)):
        target = targets[number]
        is_positive = number == 0
        if not is_positive and target == targets[0]:
            continue
        logit = np.float32(0)
        for axis in range(width):
            logit += vectors[word, axis] * outputs[target, axis]
        logit = max(logit, np.float32(MIN_LOGIT))
        probability = np.float32(1) / (np.float32(1) + np.exp(-logit))
        step = rate * (np.float32(is_positive) - probability)
        for axis in range(width):
            update[axis] += step * outputs[target, axis]
            outputs[target, axis] += step * vectors[word, axis]
    for axis in range(width):
        vectors[word, axis] += update[axis]

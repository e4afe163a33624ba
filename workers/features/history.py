"""A version's past, ready to be asked what was known at any moment."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from workers.core.matrices import Array
from workers.core.parallel import spans
from workers.features import Options
from workers.features.catalogue import Catalogue
from workers.features.log import Live, Log, live_log, read_log, usable_events
from workers.features.tallies import RATES, Tallies, logit, smoothed, tries_and_hits
from workers.universe.sensitive.withholding import withheld_items
from workers.universe.usable import open_tables

MAX_ATTRIBUTES = 7


@dataclass(frozen=True)
class Past:
    """A log, with what scanning it needs of each row."""

    log: Log
    codes: Array
    # (rows, rates × 3): tries, hits, and the hits that anyone would have been expected to score.
    sums: Array


class History:
    """Everyone's counts come from the loaded tables. A user's own past also has their live events."""

    def __init__(self, version: Path, options: Options, contexts: Sequence[str]) -> None:
        self.policy = options.policy
        self.tables = open_tables(version, self.policy)
        self.catalogue = Catalogue.read(self.tables, withheld_items(version, self.policy))
        self.contexts = contexts
        self.weights = options.event_weights or {}
        self.log = read_log(self.tables, self.catalogue, contexts, self.weights)
        filled = np.count_nonzero(self.catalogue.groups, axis=0)
        self.attributes = [0, *np.flatnonzero(filled[1:])[: MAX_ATTRIBUTES - 1] + 1]
        named = [self.catalogue.attributes.columns[place] for place in self.attributes]
        # What a row can have in common with another. "all" and the category must come first.
        self.matches = ["all", *named, "item", *contexts]
        self.telling = np.array([0, *range(self.matches.index("item"), len(self.matches))])
        self.crosses = [f"{name} and {context}" for context in contexts[:1] for name in (*named, "item")]

    @cached_property
    def tallies(self) -> Tallies:
        return Tallies(self.log, self.codes(self.log.item, self.log.context, crossed=True))

    def codes(self, items: Array, context: Array, crossed: bool = False) -> Array:
        """(rows, matches), and then the crosses."""
        of_item = np.column_stack([self.catalogue.groups[items][:, self.attributes], items])
        columns = [np.ones((len(items), 1), np.int32), of_item, context]
        if crossed and self.crosses:
            columns.append(
                (of_item.astype(np.int64) * 2_654_435_761 + context[:, :1]) * (of_item * context[:, :1] != 0)
            )
        return np.hstack(columns)

    def expected(self, counts: Array) -> Array:
        """(rows, rates): anyone's chance with that item, in that context, from the tallies of the `telling` codes."""
        usual = smoothed(counts[:, :1], 0.5, 1)
        odds = logit(usual[:, 0]) + (logit(smoothed(counts[:, 1:], usual, 10)) - logit(usual)).sum(axis=1)
        return 1 / (1 + np.exp(-odds))

    def past(self, log: Log) -> Past:
        codes = self.codes(log.item, log.context)
        sums = np.empty((len(log), len(RATES), 3), np.float32)
        sums[..., :2] = tries_and_hits(log)
        for span in spans(len(log), 200_000):
            known_then = self.tallies.before(log.time[span], codes[span][:, self.telling], self.telling)
            sums[span, :, 2] = sums[span, :, 0] * self.expected(known_then)
        return Past(log, codes, sums.reshape(len(log), 3 * len(RATES)))

    def with_live(self, events: Sequence[Live], loaded: Log | None = None) -> Log:
        """The whole log, or this part of it, with these events."""
        loaded = self.log if loaded is None else loaded
        events = usable_events(events, self.policy)
        return loaded.with_live(live_log(events, self.catalogue, self.contexts, self.weights)) if events else loaded

"""A version's past, ready to be asked what was known at any moment."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from workers.core.matrices import Array
from workers.core.parallel import spans
from workers.features import Options
from workers.features.catalogue import CATEGORY, Catalogue
from workers.features.log import Live, Log, live_log, read_log, usable_events
from workers.features.tallies import RATES, Tallies, log_odds, tries_and_hits
from workers.universe.sensitive.withholding import withheld_items
from workers.universe.usable import open_tables

MAX_ATTRIBUTES = 7
# Knuth's multiplier, with which two codes are hashed into one.
CROSS_HASH = 2_654_435_761


@dataclass(frozen=True)
class AnnotatedLog:
    """A log, with each row's match codes and the amounts that `scan.count_matches` adds up."""

    log: Log
    codes: Array
    # (rows, rates × 3): tries, hits, and the hits that the average user would have had.
    sums: Array


class FeatureHistory:
    """The log that features are computed from. Counts over all users leave out live events; a user's own do not."""

    def __init__(self, version: Path, options: Options, contexts: Sequence[str]) -> None:
        self.policy = options.policy
        self.tables = open_tables(version, self.policy)
        self.catalogue = Catalogue.read(self.tables, withheld_items(version, self.policy))
        self.contexts = contexts
        self.weights = options.event_weights or {}
        self.log = read_log(self.tables, self.catalogue, contexts, self.weights)
        # The category, and the first other attributes that any item has.
        is_filled = self.catalogue.groups.any(axis=0)
        others = [place for place in np.flatnonzero(is_filled).tolist() if place != CATEGORY]
        self.attributes = [CATEGORY, *others][:MAX_ATTRIBUTES]
        named = [self.catalogue.attributes.columns[place] for place in self.attributes]
        # What a row can have in common with another. "all" and the category must come first.
        self.matches = ["all", *named, "item", *contexts]
        # Those from which the average user's rate is estimated: "all", the item and the contexts.
        self.baseline_matches = np.array([0, *range(self.matches.index("item"), len(self.matches))])
        self.crosses = [f"{name} and {context}" for context in contexts[:1] for name in (*named, "item")]

    @cached_property
    def tallies(self) -> Tallies:
        return Tallies(self.log, self.codes(self.log.item, self.log.context, crossed=True))

    def codes(self, items: Array, context: Array, crossed: bool = False) -> Array:
        """(rows, matches), and then the crosses."""
        of_item = np.column_stack([self.catalogue.groups[items][:, self.attributes], items])
        columns = [np.ones((len(items), 1), np.int32), of_item, context]
        if crossed and self.crosses:
            first_context = context[:, :1]
            has_both = (of_item != 0) & (first_context != 0)
            columns.append((of_item.astype(np.int64) * CROSS_HASH + first_context) * has_both)
        return np.hstack(columns)

    def expected(self, counts: Array) -> Array:
        """(rows, rates): the average user's chance with that item and context, from tallies of `baseline_matches`."""
        overall, differences = log_odds(counts)
        return 1 / (1 + np.exp(-(overall + differences.sum(axis=1))))

    def past(self, log: Log) -> AnnotatedLog:
        codes = self.codes(log.item, log.context)
        sums = np.empty((len(log), len(RATES), 3), np.float32)
        sums[..., :2] = tries_and_hits(log)
        for span in spans(len(log), 200_000):
            known_then = self.tallies.before(
                log.time[span], codes[span][:, self.baseline_matches], self.baseline_matches
            )
            sums[span, :, 2] = sums[span, :, 0] * self.expected(known_then)
        return AnnotatedLog(log, codes, sums.reshape(len(log), 3 * len(RATES)))

    def with_live(self, events: Sequence[Live], loaded: Log | None = None) -> Log:
        """The loaded log, or the given part of it, with these live events added."""
        if loaded is None:
            loaded = self.log
        events = usable_events(events, self.policy)
        if not events:
            return loaded
        return loaded.with_live(live_log(events, self.catalogue, self.contexts, self.weights))

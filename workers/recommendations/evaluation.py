"""What each source and each stage adds, on users whom the rankers never saw."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workers.core.manifest import Summary
from workers.core.matrices import Array
from workers.recommendations import SOURCES
from workers.recommendations.interactions import UserHistory
from workers.recommendations.recall import Candidates
from workers.recommendations.recommender import Funnel, Trace
from workers.recommendations.stages import Evaluation

TOP = 20


@dataclass
class HeldOutUser:
    """A user before the split, their candidates, and what they went on to like."""

    user: UserHistory
    candidates: Candidates
    wanted: Array

    @cached_property
    def hits(self) -> Array:
        return np.isin(self.candidates.items, self.wanted)

    def found(self, items: Array) -> float:
        """Recall: the share of what they went on to like that is among these items."""
        return float(np.isin(self.wanted, items).mean())

    def ndcg(self, items: Array) -> float:
        gains = 1 / np.log2(np.arange(TOP) + 2)
        hits = np.isin(items[:TOP], self.wanted)
        ideal = gains[: len(self.wanted)].sum()
        return float(gains[: len(hits)] @ hits / ideal)


def evaluate(funnel: Funnel, cases: list[HeldOutUser]) -> Evaluation:
    return {
        "judged": len(cases),
        "sources": [_source_metrics(name, cases) for name in SOURCES],
        "stages": _stage_metrics(funnel, cases),
    }


def _source_metrics(name: str, cases: list[HeldOutUser]) -> Summary:
    """One source's mean recall and NDCG, and the recall that would be lost without it."""
    metrics = []
    for case in cases:
        by_source = case.candidates.by_source
        others = np.concatenate([items for other, items in by_source.items() if other != name])
        lost_without = case.found(case.candidates.items) - case.found(others)
        metrics.append((case.found(by_source[name]), case.ndcg(by_source[name]), lost_without))
    found, ndcg, only_here = np.mean(metrics, axis=0).tolist()
    return {"name": name, "title": SOURCES[name].title, "found": found, "ndcg": ndcg, "only_here": only_here}


def _stage_metrics(funnel: Funnel, cases: list[HeldOutUser]) -> list[Summary]:
    """The mean length, recall and NDCG of the list after each stage."""
    metrics = defaultdict(list)
    for case in cases:
        for title, items in _lists_by_stage(funnel(case.user.key, TOP)).items():
            metrics[title].append((len(items), case.found(items), case.ndcg(items)))
    stages = []
    for title, rows in metrics.items():
        count, found, ndcg = np.mean(rows, axis=0).tolist()
        stages.append({"title": title, "count": count, "found": found, "ndcg": ndcg})
    return stages


def _lists_by_stage(trace: Trace) -> dict[str, Array]:
    candidates = trace.candidates
    # Recall has no order of its own; the sum of the sources' scores stands in for one.
    summed_scores = candidates.features[:, : len(SOURCES)].sum(axis=1)
    pre_ranked = candidates.items[trace.passed]
    return {
        "Recall": candidates.items[np.argsort(-summed_scores)],
        "Pre-rank": pre_ranked,
        "Rank": pre_ranked[np.argsort(-trace.scores)],
        "Re-rank": trace.items,
    }

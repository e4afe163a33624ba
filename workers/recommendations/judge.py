"""What each source and each stage adds, on users whom the rankers never saw."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workers.core.manifest import Summary
from workers.core.matrices import Array
from workers.recommendations import SOURCES
from workers.recommendations.ground import Visitor
from workers.recommendations.recall import Candidates
from workers.recommendations.recommender import Stages

TOP = 20


@dataclass
class Case:
    """A visitor before the split, their candidates, and what they went on to like."""

    visitor: Visitor
    candidates: Candidates
    wanted: Array

    @cached_property
    def hits(self) -> Array:
        return np.isin(self.candidates.items, self.wanted)

    def found(self, items: Array) -> float:
        return float(np.isin(self.wanted, items).mean())

    def ndcg(self, items: Array) -> float:
        gains = 1 / np.log2(np.arange(TOP) + 2)
        return float(gains[: len(items[:TOP])] @ np.isin(items[:TOP], self.wanted) / gains[: len(self.wanted)].sum())


def judge(stages: Stages, cases: list[Case]) -> Summary:
    def mean(figure: Callable[[Case], float]) -> float:
        return float(np.mean(list(map(figure, cases))))

    def of_source(name: str) -> Summary:
        def only_here(case: Case) -> float:
            others = np.concatenate([items for other, items in case.candidates.by_source.items() if other != name])
            return case.found(case.candidates.items) - case.found(others)

        alone = {"found": Case.found, "ndcg": Case.ndcg}
        figures = {key: mean(lambda case, f=f: f(case, case.candidates.by_source[name])) for key, f in alone.items()}  # type: ignore[misc]
        return {"name": name, "title": SOURCES[name].title, **figures, "only_here": mean(only_here)}

    lists: dict[str, list[tuple[Array, Array]]] = {"Recall": [], "Pre-rank": [], "Rank": [], "Re-rank": []}
    for case in cases:
        trace = stages(case.visitor.key, TOP)
        recalled = trace.candidates
        passed = trace.candidates.items[trace.passed]
        # Recall has no order of its own; the sum of the sources' scores stands in for one.
        summed = recalled.items[np.argsort(-recalled.features[:, : len(SOURCES)].sum(axis=1))]
        for rows, items in zip(
            lists.values(), (summed, passed, passed[np.argsort(-trace.scores)], trace.items), strict=True
        ):
            rows.append((len(items), case.found(items), case.ndcg(items)))  # type: ignore[arg-type]
    by_stage = [
        {"title": title, **dict(zip(("count", "found", "ndcg"), np.mean(rows, axis=0).tolist(), strict=True))}
        for title, rows in lists.items()
    ]
    return {"judged": len(cases), "sources": list(map(of_source, SOURCES)), "stages": by_stage}

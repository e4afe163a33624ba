"""How many of the wanted people the top of a list holds, and the verdict that follows."""

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from workers.core.manifest import Summary
from workers.core.matrices import Array

HEADLINES = {"1%": 0.01, "5%": 0.05, "10%": 0.1}
SHARES = [step / 1000 for step in (1, 2, 5, *range(10, 200, 5), *range(200, 1001, 20))]
# In standard errors. Folds share their training data, so chance strays further than it would in one split.
BEYOND_CHANCE = 3.3
STRONG_LIFT = 3.0
STRONG_LIFT_AT_LEAST = 2.0
# The stretches of a list within which a filter is taken to pass everyone alike. They are shortest at the top.
STRETCHES = np.linspace(0, 1, 26) ** 2


@dataclass(frozen=True)
class Reach:
    """Where the wanted people stand in a list: held-out seed members, or those who went on to join or to act."""

    # For each, the share of the list that ranks above them.
    places: Array
    weights: Array
    # How many people they were placed among. A few give only a rough idea of the list.
    compared: float = np.inf

    @classmethod
    def at(cls, places: Array) -> "Reach":
        return cls(places, np.ones(len(places)))

    @classmethod
    def in_list(cls, wanted: Array) -> "Reach":
        """From a whole list in order: whether each person was wanted, or how much."""
        places = np.flatnonzero(wanted > 0)
        return cls((places + 0.5) / len(wanted), wanted[places].astype(float))

    @classmethod
    def of(cls, wanted: Array, listed: Array, listed_weights: Array | None = None) -> "Reach":
        """From the scores of the wanted people, and those of a sample of the list."""
        weights = np.ones(len(listed)) if listed_weights is None else listed_weights
        order = np.argsort(-listed, kind="stable")
        falling = -listed[order].round(9)
        above = np.concatenate([[0], np.cumsum(weights[order])])
        best = above[np.searchsorted(falling, -wanted.round(9), "left")]
        worst = above[np.searchsorted(falling, -wanted.round(9), "right")] + weights.min()
        # A tie is broken by chance, as in the ranking itself.
        places = np.random.default_rng(0).uniform(best, worst) / (above[-1] + weights.min())
        return cls(places, np.ones(len(wanted)), _effective_size(weights))

    @property
    def size(self) -> float:
        """The number of people who would give as much evidence against a list that is known in full."""
        return 1 / (1 / _effective_size(self.weights) + 1 / self.compared)

    def with_unranked(self, share_of_list: float, share_of_wanted: float) -> "Reach":
        """In a longer list, at whose end stand these shares: the people of whom nothing is known."""
        odds = share_of_wanted / (1 - share_of_wanted)
        last = np.linspace(1, 1 - share_of_list, min(round(len(self.places) * odds), 10_000), endpoint=False)
        weights = np.full(len(last), odds * self.weights.sum() / max(1, len(last)))
        places = np.concatenate([self.places * (1 - share_of_list), last])
        return replace(self, places=places, weights=np.concatenate([self.weights, weights]))

    def with_strangers(self, share_of_list: float, known_rate: float, strangers_rate: float) -> "Reach":
        """In a list that ends with users who have no history. The rates say how much either kind was wanted before."""
        theirs = share_of_list * strangers_rate
        return self.with_unranked(share_of_list, theirs / (theirs + (1 - share_of_list) * known_rate) if theirs else 0)

    def among(self, eligible: Array) -> "Reach":
        """In what filters and exclusions leave of the list. `eligible` says, in its order, who is left.

        Where half of a stretch is left, half of the wanted people in it are too. So chance stays chance.
        """
        if eligible.all() or not eligible.any():
            return self
        passed = np.concatenate([[0], np.cumsum(eligible)]) / eligible.sum()
        edges = np.interp(STRETCHES * len(eligible), np.arange(len(passed)), passed)
        stretch = np.searchsorted(STRETCHES[1:-1], self.places, "right")
        weights = self.weights * (np.diff(edges) / np.diff(STRETCHES))[stretch]
        if not weights.any():
            return Reach.at(np.ones(1))
        return replace(self, places=np.interp(self.places, STRETCHES, edges), weights=weights)

    def recall(self, share: float) -> float:
        return float(np.average(self.places <= share, weights=self.weights))

    def recall_at(self) -> dict[str, float]:
        return {name: round(self.recall(share), 4) for name, share in HEADLINES.items()}

    def curve(self) -> list[Summary]:
        """For each share of the list, the share of these people in it, with Wilson's 95% interval."""
        count = self.size
        z = 1.96
        recall = np.array([self.recall(share) for share in SHARES]).clip(0, 1)
        middle = (recall + z * z / (2 * count)) / (1 + z * z / count)
        margin = z * np.sqrt(recall * (1 - recall) / count + (z / (2 * count)) ** 2) / (1 + z * z / count)
        points = np.column_stack([SHARES, recall, middle - margin, middle + margin]).clip(0, 1).round(4)
        return [dict(zip(("share", "recall", "low", "high"), point, strict=True)) for point in points.tolist()]

    def beats_chance(self) -> bool:
        deviations = list(map(NormalDist().inv_cdf, self.places.clip(1e-4, 1 - 1e-4).tolist()))
        return bool(-np.average(deviations, weights=self.weights) * np.sqrt(self.size) > BEYOND_CHANCE)

    def verdict(self, wanted_share: float = 0) -> str:
        """Where a large share of the list is wanted, no top can hold many times its part, so less is asked."""
        if not self.beats_chance():
            return "none"
        top = point_at(self.curve(), 0.1)
        lift = min(STRONG_LIFT, (1 + 1 / max(wanted_share, 1e-9)) / 2)
        is_strong = top["recall"] >= 0.1 * lift and top["low"] >= 0.1 * lift * STRONG_LIFT_AT_LEAST / STRONG_LIFT
        return "strong" if is_strong else "weak"


def verdict_of(among_known: Reach, as_listed: Reach, wanted_share: float) -> str:
    """The lower of the two: putting those with no data last earns nothing, and a filter may take the best away."""
    verdicts = (reach.verdict(wanted_share) for reach in (among_known, as_listed))
    return min(verdicts, key=["none", "weak", "strong"].index)


def point_at(curve: list[Summary], share: float) -> Summary:
    return min(curve, key=lambda point: abs(point["share"] - share))


def average_precision(is_wanted: Array) -> float:
    """Of a ranking, given for each place in it whether that user was wanted."""
    places = np.flatnonzero(is_wanted) + 1
    return float((np.arange(1, len(places) + 1) / places).mean())


def _effective_size(weights: Array) -> float:
    """Kish's."""
    return float(weights.sum() ** 2 / np.square(weights).sum())

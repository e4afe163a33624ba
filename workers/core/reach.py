"""How many of the wanted people the top of a list holds, and the verdict that follows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from workers.core.manifest import Summary
from workers.core.matrices import Array

HEADLINES = {"1%": 0.01, "5%": 0.05, "10%": 0.1}
SHARES = [step / 1000 for step in (1, 2, 5, *range(10, 200, 5), *range(200, 1001, 20))]
# The z score that counts as better than chance. It is high because folds share their training data.
BEYOND_CHANCE = 3.3
# A strong list has this lift in its top 10%, and the lower end of its interval has the second.
STRONG_LIFT = 3.0
STRONG_LIFT_AT_LEAST = 2.0
Z_95 = 1.96
VERDICTS_WORST_FIRST = ("none", "weak", "strong")
MAX_UNRANKED_PLACES = 10_000
# Segments of a list, shortest at the top. Within one, a filter is assumed to pass everyone at the same rate.
SEGMENT_EDGES = np.linspace(0, 1, 26) ** 2


@dataclass(frozen=True)
class RecallCurve:
    """Where the wanted people stand in a list: held-out seed members, or those who went on to join or to act."""

    # For each, the share of the list that ranks above them.
    places: Array
    weights: Array
    # The size of the sample of the list that they were ranked against. A small one widens the interval.
    compared: float = np.inf

    @classmethod
    def at(cls, places: Array) -> "RecallCurve":
        return cls(places, np.ones(len(places)))

    @classmethod
    def in_list(cls, wanted: Array) -> "RecallCurve":
        """From a whole list in order: whether each person was wanted, or how much."""
        places = np.flatnonzero(wanted > 0)
        return cls((places + 0.5) / len(wanted), wanted[places].astype(float))

    @classmethod
    def of(cls, wanted: Array, listed: Array, listed_weights: Array | None = None) -> "RecallCurve":
        """From the scores of the wanted people, and those of a sample of the list."""
        weights = np.ones(len(listed)) if listed_weights is None else listed_weights
        order = np.argsort(-listed, kind="stable")
        # Negated, because `searchsorted` needs ascending order.
        listed_keys = -listed[order].round(9)
        wanted_keys = -wanted.round(9)
        weight_above = np.concatenate([[0], np.cumsum(weights[order])])
        best_place = weight_above[np.searchsorted(listed_keys, wanted_keys, "left")]
        worst_place = weight_above[np.searchsorted(listed_keys, wanted_keys, "right")] + weights.min()
        # A tie is broken by chance, as in the ranking itself.
        places = np.random.default_rng(0).uniform(best_place, worst_place)
        list_size = weight_above[-1] + weights.min()
        return cls(places / list_size, np.ones(len(wanted)), _effective_size(weights))

    @property
    def size(self) -> float:
        """The effective sample size, allowing for unequal weights and for knowing only a sample of the list."""
        return 1 / (1 / _effective_size(self.weights) + 1 / self.compared)

    def with_unranked(self, share_of_list: float, share_of_wanted: float) -> "RecallCurve":
        """The curve once people with no data are appended, who make up these shares of the list and of the wanted."""
        odds = share_of_wanted / (1 - share_of_wanted)
        count = min(round(len(self.places) * odds), MAX_UNRANKED_PLACES)
        added_places = np.linspace(1, 1 - share_of_list, count, endpoint=False)
        added_weights = np.full(count, odds * self.weights.sum() / max(1, count))
        places = np.concatenate([self.places * (1 - share_of_list), added_places])
        return replace(self, places=places, weights=np.concatenate([self.weights, added_weights]))

    def with_strangers(self, share_of_list: float, known_rate: float, strangers_rate: float) -> "RecallCurve":
        """The curve once users with no history are appended, given how often users with and without one are wanted."""
        wanted_strangers = share_of_list * strangers_rate
        wanted_known = (1 - share_of_list) * known_rate
        share_of_wanted = wanted_strangers / (wanted_strangers + wanted_known) if wanted_strangers else 0
        return self.with_unranked(share_of_list, share_of_wanted)

    def among(self, eligible: Array) -> "RecallCurve":
        """The curve after filters and exclusions. `eligible` says, in the list's order, who is left.

        Where half of a segment is left, half of the wanted people in it are too. So chance stays chance.
        """
        if eligible.all() or not eligible.any():
            return self
        passed = np.concatenate([[0], np.cumsum(eligible)]) / eligible.sum()
        edges = np.interp(SEGMENT_EDGES * len(eligible), np.arange(len(passed)), passed)
        segment = np.searchsorted(SEGMENT_EDGES[1:-1], self.places, "right")
        weights = self.weights * (np.diff(edges) / np.diff(SEGMENT_EDGES))[segment]
        if not weights.any():
            return RecallCurve.at(np.ones(1))
        return replace(self, places=np.interp(self.places, SEGMENT_EDGES, edges), weights=weights)

    def recall(self, share: float) -> float:
        return float(np.average(self.places <= share, weights=self.weights))

    def recall_at(self) -> dict[str, float]:
        return {name: round(self.recall(share), 4) for name, share in HEADLINES.items()}

    def curve(self) -> list[Summary]:
        """For each share of the list, the share of these people in it, with Wilson's 95% interval."""
        recall = np.array([self.recall(share) for share in SHARES]).clip(0, 1)
        low, high = _wilson_interval(recall, self.size)
        points = np.column_stack([SHARES, recall, low, high]).clip(0, 1).round(4)
        return [dict(zip(("share", "recall", "low", "high"), point, strict=True)) for point in points.tolist()]

    def beats_chance(self) -> bool:
        """Whether the wanted people rank significantly higher than random ones would, by a normal-scores test."""
        normal_scores = ndtri(self.places.clip(1e-4, 1 - 1e-4))
        z_score = -np.average(normal_scores, weights=self.weights) * np.sqrt(self.size)
        return bool(z_score > BEYOND_CHANCE)

    def verdict(self, wanted_share: float = 0) -> str:
        """Whether the list is "strong", "weak" or "none". `wanted_share` is the share of it that is wanted."""
        if not self.beats_chance():
            return "none"
        # Where many are wanted, even a perfect list has a low lift. Half way from chance to perfect is then enough.
        perfect_lift = 1 / max(wanted_share, 1e-9)
        needed_lift = min(STRONG_LIFT, (1 + perfect_lift) / 2)
        needed_recall = HEADLINES["10%"] * needed_lift
        needed_low = needed_recall * STRONG_LIFT_AT_LEAST / STRONG_LIFT
        top = point_at(self.curve(), HEADLINES["10%"])
        if top["recall"] >= needed_recall and top["low"] >= needed_low:
            return "strong"
        return "weak"


def verdict_of(among_known: RecallCurve, as_listed: RecallCurve, wanted_share: float) -> str:
    """The worse of two verdicts: among users with data, and on the list as it is delivered.

    Putting those with no data last earns no credit, and a filter may take the best people away.
    """
    verdicts = [among_known.verdict(wanted_share), as_listed.verdict(wanted_share)]
    return min(verdicts, key=VERDICTS_WORST_FIRST.index)


def _wilson_interval(proportion: Array, count: float) -> tuple[Array, Array]:
    shrinkage = 1 + Z_95**2 / count
    middle = (proportion + Z_95**2 / (2 * count)) / shrinkage
    variance = proportion * (1 - proportion) / count + (Z_95 / (2 * count)) ** 2
    margin = Z_95 * np.sqrt(variance) / shrinkage
    return middle - margin, middle + margin


def point_at(curve: list[Summary], share: float) -> Summary:
    return min(curve, key=lambda point: abs(point["share"] - share))


def average_precision(is_wanted: Array) -> float:
    """The average precision of a ranking, given for each place in it whether that user was wanted."""
    places = np.flatnonzero(is_wanted) + 1
    return float((np.arange(1, len(places) + 1) / places).mean())


def _effective_size(weights: Array) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / np.square(weights).sum())

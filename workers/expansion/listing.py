"""A ranking as a list: who is on it, in what order, and which part of it is the audience."""

from dataclasses import dataclass

import numpy as np

from workers.core.matrices import Array
from workers.expansion.rank import Expansion
from workers.exports.size import Size


@dataclass(frozen=True)
class Listing:
    """`rows` are the eligible users, best first, and the audience is those from `start` to `stop`."""

    rows: Array
    scores: Array
    start: int
    stop: int
    # For everyone outside the seed, best first: whether exclusions and filters leave them in.
    is_eligible: Array

    @classmethod
    def of(cls, expansion: Expansion, scores: Array, size: Size) -> "Listing":
        request = expansion.request
        # Members are eligible only in an item's audience, where they are the best prospects of all.
        members = request.seed & request.eligible
        if members.any():
            boost_to_top = scores.max() - scores[members].min() + 0.01
            scores = scores + members * boost_to_top
        rows, scores = expansion.in_order(scores, request.others | request.eligible)
        kept = request.eligible[rows]
        count = int(kept.sum())
        return cls(
            rows=rows[kept],
            scores=scores[kept],
            start=size.start_of(count),
            stop=size.of(count),
            is_eligible=kept[request.others[rows]],
        )

    @property
    def audience(self) -> Array:
        return self.rows[self.start : self.stop]

    @property
    def rest(self) -> Array:
        return np.concatenate([self.rows[: self.start], self.rows[self.stop :]])

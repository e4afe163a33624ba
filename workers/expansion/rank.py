"""Score every user for one request, by either method."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from workers.core.manifest import Summary
from workers.core.matrices import CHUNK, Array, unit_rows
from workers.core.parallel import spans
from workers.expansion.blend import Checked, Ranking, check_parts, check_scorers, combine
from workers.expansion.examples import UNLIKE_SHARE, Examples, draw_examples
from workers.expansion.give_aways import describe, find_give_aways, known_give_aways, mask_of, protected_inputs
from workers.expansion.joining import Replayed, replay_seed, with_blend, with_untimed_likeness
from workers.expansion.request import Request
from workers.fusion.computed import for_everyone
from workers.fusion.space import TIMED, Space
from workers.replay.prepared import Prepared


@dataclass(frozen=True)
class Expansion:
    """A request, and the space that is left to it once its give-aways are set aside."""

    space: Space
    request: Request
    examples: Examples
    give_aways: list[Summary]
    # The names of all inputs that give the seed away, even those that a replay may use.
    masked: pl.DataFrame
    replayed: Replayed | None

    @classmethod
    def prepare(cls, space: Space, request: Request, prepared: Prepared | None = None) -> "Expansion":
        """With a `prepared` history, the seed is replayed if it can be."""
        examples = draw_examples(space, request)
        replayed = replay_seed(prepared, space, request) if prepared else None
        found = _give_aways(space, request)
        masked = space.names.filter(mask_of(space, found))
        if replayed and not replayed.needs_blend and not replayed.is_dated:
            is_timed = space.where(pl.col("block").is_in(TIMED))
            found = {column: why for column, why in found.items() if not is_timed[column]}
        return cls(space.without(mask_of(space, found)), request, examples, describe(space, found), masked, replayed)

    @cached_property
    def parts(self) -> dict[tuple[str, str], Checked]:
        return check_parts(self.space, self.examples)

    def rank(self, method: str) -> Ranking:
        if method == "cosine":
            return self._cosine()
        if not self.replayed:
            return self._blend()
        if self.replayed.needs_blend and self.parts:
            return with_blend(self.replayed, self._blend(), self.request)
        return with_untimed_likeness(self.replayed, self.space, self.examples, self.request)

    def _blend(self) -> Ranking:
        return combine(check_scorers(self.space, self.examples), self.parts, self.examples, self.request.eligible)

    def _cosine(self) -> Ranking:
        vectors = self.space.vectors
        request = self.request
        examples = self.examples
        pull = request.seed * request.worth * self.space.has_data
        pull = pull / pull.sum() - UNLIKE_SHARE * request.unlike / max(1, request.unlike.sum())
        rows = np.flatnonzero(pull)
        centre = unit_rows(
            np.sum([pull[None, rows[span]] @ vectors[rows[span]] for span in spans(len(rows), CHUNK)], 0)
        )[0]
        sides = np.where(examples.is_seed, 1, np.where(examples.is_background, 0, -1))
        by_fold = unit_rows((examples.training * sides[:, None]).T @ vectors[examples.rows])
        held_out = examples.held_out(vectors[examples.rows] @ by_fold.T)
        return Ranking(for_everyone(vectors, centre), held_out, {"cosine": 1.0})

    def in_order(self, scores: Array, among: Array | None = None) -> tuple[Array, Array]:
        """The eligible rows or those `among`, best first and those with no data last, and their scores."""
        space = self.space
        # Rounded, so that users with the same data tie whichever way the last bit fell.
        scores = np.where(space.has_data, scores, scores.min()).round(6).astype(np.float32)
        # Score and tiebreak as one integer, which sorts ten times faster. A float's bits sort like it, once flipped.
        bits = (np.float32(0) - np.where(space.has_data, scores, np.float32(-np.inf))).view(np.int32)
        places = (bits ^ (bits >> 31 & 0x7FFFFFFF)).astype(np.int64) << 32 | space.tiebreak
        row_of = np.empty(space.tiebreak.max() + 1, np.int32)  # Forgetting leaves gaps.
        row_of[space.tiebreak] = np.arange(space.users)
        rows = row_of[np.sort(places[self.request.eligible if among is None else among]).astype(np.uint32)]
        return rows, scores[rows]


def _give_aways(space: Space, request: Request) -> dict[int, str]:
    # Those who are excluded often share what defines the seed, as the rest of a plan's customers do.
    others = request.others & ~request.excluded
    found = find_give_aways(space, request.unlike, others) | find_give_aways(space, request.seed, others)
    if request.reads is not None:
        found |= known_give_aways(space, request.reads, others)
    if request.restricted:
        found |= protected_inputs(space, request.others)
    return found

"""Score every user for one request, by either method."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from workers.expansion.blend import Checked, Ranking, check_parts, check_scorers, combine
from workers.expansion.computed import for_everyone
from workers.expansion.examples import UNLIKE_SHARE, Examples, Request, draw_examples
from workers.expansion.give_aways import describe, find_give_aways, known_give_aways, mask_of, protected_inputs
from workers.expansion.space import Space
from workers.manifest import Summary
from workers.matrices import CHUNK, Array, unit_rows
from workers.parallel import spans


@dataclass(frozen=True)
class Expansion:
    """A request, and the space that is left to it once its give-aways are set aside."""

    space: Space
    request: Request
    examples: Examples
    give_aways: list[Summary]
    masked: pl.DataFrame

    @classmethod
    def prepare(cls, space: Space, request: Request) -> "Expansion":
        examples = draw_examples(space, request)
        found = find_give_aways(space, request.unlike, request.eligible)
        found |= find_give_aways(space, request.seed, request.eligible)
        if request.reads is not None:
            found |= known_give_aways(space, request.reads, request.eligible)
        if request.restricted:
            found |= protected_inputs(space, request.eligible)
        mask = mask_of(space, found)
        return cls(space.without(mask), request, examples, describe(space, found), space.names.filter(mask))

    @cached_property
    def parts(self) -> dict[tuple[str, str], Checked]:
        return check_parts(self.space, self.examples)

    def rank(self, method: str) -> Ranking:
        if method == "cosine":
            return self._cosine()
        return combine(check_scorers(self.space, self.examples), self.parts, self.examples, self.request.eligible)

    def _cosine(self) -> Ranking:
        vectors, request, examples = self.space.vectors, self.request, self.examples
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

    def in_order(self, scores: Array) -> tuple[Array, Array]:
        """The eligible rows, best first and those with no data last, and their scores."""
        space = self.space
        # Rounded, so that users with the same data tie whichever way the last bit fell.
        scores = np.where(space.has_data, scores, scores.min()).round(6).astype(np.float32)
        # Score and tiebreak as one integer, which sorts ten times faster. A float's bits sort like it, once flipped.
        bits = (np.float32(0) - np.where(space.has_data, scores, np.float32(-np.inf))).view(np.int32)
        places = (bits ^ (bits >> 31 & 0x7FFFFFFF)).astype(np.int64) << 32 | space.tiebreak
        row_of = np.empty(space.tiebreak.max() + 1, np.int32)  # Forgetting leaves gaps.
        row_of[space.tiebreak] = np.arange(space.users)
        rows = row_of[np.sort(places[self.request.eligible]).astype(np.uint32)]
        return rows, scores[rows]


def read_people(folder: Path | None, name: str = "people") -> pl.DataFrame:
    path = folder and folder / f"{name}.parquet"
    return pl.read_parquet(path) if path and path.exists() else pl.DataFrame(schema={"key": pl.UInt32})


def read_reads(seed: Path) -> pl.DataFrame | None:
    return pl.read_parquet(path) if (path := seed / "reads.parquet").exists() else None


def make_request(
    space: Space, seed: pl.DataFrame, exclude: pl.DataFrame, unlike: pl.DataFrame, reads: pl.DataFrame | None = None
) -> Request:
    in_seed, excluded, is_unlike = (np.isin(space.keys, people["key"].to_numpy()) for people in (seed, exclude, unlike))
    worth = np.ones(space.users)
    if "value" in seed.columns:
        values = pl.DataFrame({"key": space.keys[in_seed]}).join(seed, on="key", maintain_order="left")["value"]
        worth[in_seed] = _worth(values)
    return Request(in_seed, worth, is_unlike & ~in_seed, ~in_seed & ~excluded & ~is_unlike, reads)


def _worth(values: pl.Series) -> Array:
    """In proportion to value, within bounds: one whale must not become the whole seed."""
    positive = values.filter(values > 0).to_numpy()
    if not len(positive):
        return np.ones(len(values))
    ceiling = np.quantile(positive, 0.95, method="lower")
    return values.fill_null(float(np.median(positive))).to_numpy().clip(ceiling / 100, ceiling)

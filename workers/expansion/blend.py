"""Many scorers summed, with non-negative weights fitted on held-out seeds and pulled toward a prior."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from workers.core.errors import BadInput
from workers.core.matrices import Array, spaced
from workers.core.parallel import in_threads
from workers.core.stacking import fit_weights
from workers.expansion.examples import FOLDS, Examples
from workers.expansion.scorers import SCORERS, Linear, Model, centroid
from workers.fusion.computed import in_chunks
from workers.fusion.space import Space

# The dear scorers read this share of a large universe, and all of a small one.
FRONT_SHARE = 0.08
MIN_FRONT = 60_000


@dataclass(frozen=True)
class Checked:
    """A model with its held-out scores, in standard deviations of ordinary users."""

    model: Model
    held_out: Array
    centre: float
    spread: float

    def standard(self, scores: Array) -> Array:
        return (scores - np.float32(self.centre)) / np.float32(self.spread)


@dataclass(frozen=True)
class Ranking:
    """Every user's score, and the examples' scores as they were when held out."""

    scores: Array
    held_out: Array
    weights: dict[str, float]


def check(model: Model | None, examples: Examples) -> Checked | None:
    """None for a model that tells nobody apart."""
    if model is None:
        return None
    scores = examples.held_out(model.by_fold(examples.rows)).astype(float)
    centres = np.array([scores[examples.is_background & (examples.fold == fold)].mean() for fold in range(FOLDS)])
    scores -= centres[examples.fold]
    # Ordinary users may all score alike where the seed has something that they lack.
    spread = max(scores[examples.is_background].std(), scores.std() / 4)
    return Checked(model, scores / spread, centres.mean(), spread) if spread > 1e-7 else None


def check_parts(space: Space, examples: Examples) -> dict[tuple[str, str], Checked]:
    return {name: c for name, part in space.parts.items() if (c := check(centroid(part, examples), examples))}


def check_scorers(space: Space, examples: Examples) -> dict[str, Checked]:
    checked = in_threads(lambda scorer: check(scorer.fit(space, examples), examples), SCORERS.values())
    return {name: scorer for name, scorer in zip(SCORERS, checked, strict=True) if scorer}


def combine(
    scorers: dict[str, Checked], parts: dict[tuple[str, str], Checked], examples: Examples, eligible: Array
) -> Ranking:
    """Each part's own cosine joins the scorers, with a prior of zero."""
    members = {**scorers, **{" ".join(name): checked for name, checked in parts.items()}}
    if not members:
        raise BadInput("Once its give-aways are set aside, nothing is left to compare this seed by. Load more data.")
    held_out = np.column_stack([member.held_out for member in members.values()])
    prior = np.array([SCORERS[name].prior if name in scorers else 0 for name in members])
    prior = prior / prior.sum() if prior.any() else np.full(len(prior), 1 / len(prior))
    # The weights are cross-validated too, or the estimate would flatter them.
    by_fold = np.column_stack([fit_weights(held_out, examples.is_seed, fold, prior) for fold in examples.training.T])
    weights = by_fold.mean(axis=1)
    main = [number for number, scorer in enumerate(scorers.values()) if isinstance(scorer.model, Linear)]
    scores = score_everyone(list(members.values()), weights.astype(np.float32), eligible, main)
    return Ranking(scores, examples.held_out(held_out @ by_fold), dict(zip(members, weights.tolist(), strict=True)))


def score_everyone(members: list[Checked], weights: Array, eligible: Array, main: Collection[int]) -> Array:
    """The cheap scorers read everyone, and foretell the dear ones, which then read only the front of the list.

    The `main` ones read everyone whatever it costs, as it does once give-aways have made their features dear.
    """

    def of_rows(chosen: list[int], rows: Array) -> Array:
        found = [members[n].standard(members[n].model.by_fold(rows).mean(axis=1)) for n in chosen]
        return np.array(found, np.float32).reshape(len(chosen), len(rows)).T

    def dear_sum(rows: Array) -> Array:
        return of_rows(dear, rows) @ weights[dear]

    everyone = np.arange(len(eligible))
    ready = [member.model.everyone() for member in members]
    cheap = {n: members[n].standard(scores) for n, scores in enumerate(ready) if scores is not None}
    front = max(MIN_FRONT, int(FRONT_SHARE * eligible.sum()))
    candidates = np.flatnonzero(eligible)
    if len(eligible) > front and (costly := [n for n in main if n not in cheap]):
        cheap |= zip(costly, in_chunks(lambda rows: of_rows(costly, rows), everyone).T, strict=True)
    dear = [n for n, weight in enumerate(weights) if weight and n not in cheap]
    clues = np.vstack([*cheap.values(), np.ones(len(eligible), np.float32)])
    known = weights[list(cheap)] @ clues[:-1]
    if len(eligible) <= front or not cheap:
        return known + in_chunks(dear_sum, everyone)
    sample = spaced(candidates, 4000)
    scores = known + np.linalg.lstsq(clues[:, sample].T, dear_sum(sample), rcond=1e-5)[0] @ clues
    rest = max(0, len(candidates) - front)
    rows = candidates[scores[candidates] >= np.partition(scores[candidates], rest)[rest]]
    scores[rows] = known[rows] + in_chunks(dear_sum, rows)
    return scores

"""Many scorers summed, with non-negative weights fitted on held-out seeds and pulled toward a prior."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from workers.core.errors import BadInput
from workers.core.matrices import Array, even_sample
from workers.core.parallel import in_threads
from workers.core.stacking import ranking_weights
from workers.expansion.examples import FOLDS, SeedExamples
from workers.expansion.scorers import SCORERS, FoldModels, LinearScorer, centroid
from workers.fusion.computed import in_chunks
from workers.fusion.space import Space

# The slow scorers score this share of a large universe, and all of a small one.
SHORTLIST_SHARE = 0.08
MIN_SHORTLIST = 60_000
# The users on whom the slow scorers' sum is regressed on the fast scorers.
REGRESSION_SAMPLE = 4000


@dataclass(frozen=True)
class ValidatedScorer:
    """A fitted scorer with its held-out scores, in standard deviations of ordinary users."""

    model: FoldModels
    held_out: Array
    centre: float
    spread: float

    def standardise(self, scores: Array) -> Array:
        return (scores - np.float32(self.centre)) / np.float32(self.spread)


@dataclass(frozen=True)
class UserScores:
    """Every user's score, and the examples' scores as they were when held out."""

    scores: Array
    held_out: Array
    weights: dict[str, float]


def validate(model: FoldModels | None, examples: SeedExamples) -> ValidatedScorer | None:
    """Score each example by the fold that held it out. Returns None for a model that scores everyone alike."""
    if model is None:
        return None
    scores = examples.held_out(model.by_fold(examples.rows)).astype(float)
    centres = np.array([scores[examples.is_background & (examples.fold == fold)].mean() for fold in range(FOLDS)])
    scores -= centres[examples.fold]
    # Ordinary users may all score alike where the seed has something that they lack.
    spread = max(scores[examples.is_background].std(), scores.std() / 4)
    if spread > 1e-7:
        return ValidatedScorer(model, scores / spread, centres.mean(), spread)
    return None


def validate_parts(space: Space, examples: SeedExamples) -> dict[tuple[str, str], ValidatedScorer]:
    """A centroid scorer for each part of the vectors, by block and name."""
    validated = {name: validate(centroid(part, examples), examples) for name, part in space.parts.items()}
    return {name: scorer for name, scorer in validated.items() if scorer}


def validate_scorers(space: Space, examples: SeedExamples) -> dict[str, ValidatedScorer]:
    validated = in_threads(lambda spec: validate(spec.fit(space, examples), examples), SCORERS.values())
    return {name: scorer for name, scorer in zip(SCORERS, validated, strict=True) if scorer}


def combine(
    scorers: dict[str, ValidatedScorer],
    parts: dict[tuple[str, str], ValidatedScorer],
    examples: SeedExamples,
    eligible: Array,
) -> UserScores:
    """Fit the blend's weights, and score everyone. The parts join the scorers with a prior weight of zero."""
    members = scorers | {" ".join(name): scorer for name, scorer in parts.items()}
    if not members:
        raise BadInput("Apart from what only defines this seed, nothing is left to compare it by. Load more data.")
    held_out = np.column_stack([member.held_out for member in members.values()])
    prior = np.array([SCORERS[name].prior if name in scorers else 0 for name in members])
    if not prior.any():
        prior = np.ones(len(prior))
    prior = prior / prior.sum()
    # The weights are cross-validated too, or the report's estimate would be optimistic.
    weights_by_fold = np.column_stack(
        [ranking_weights(held_out, examples.is_seed, row_weights, prior) for row_weights in examples.training.T]
    )
    weights = weights_by_fold.mean(axis=1)
    linear = [index for index, scorer in enumerate(scorers.values()) if isinstance(scorer.model, LinearScorer)]
    return UserScores(
        scores=score_everyone(list(members.values()), weights.astype(np.float32), eligible, essential=linear),
        held_out=examples.held_out(held_out @ weights_by_fold),
        weights=dict(zip(members, weights.tolist(), strict=True)),
    )


def score_everyone(
    members: list[ValidatedScorer], weights: Array, eligible: Array, essential: Collection[int]
) -> Array:
    """Run the fast scorers on everyone, and the slow ones only on the top of that ranking.

    Below the top, the slow scorers' sum is predicted from the fast ones. The members whose index is in `essential`
    score everyone even if they are slow, as they are when give-aways force their features to be recomputed.
    """
    everyone = np.arange(len(eligible))
    candidates = np.flatnonzero(eligible)
    shortlist_size = max(MIN_SHORTLIST, int(SHORTLIST_SHARE * len(candidates)))
    is_large = len(everyone) > shortlist_size
    fast = _full_scores(members, everyone, essential if is_large else [])
    slow = [index for index, weight in enumerate(weights) if weight and index not in fast]

    def slow_sum(rows: Array) -> Array:
        return _score_rows([members[index] for index in slow], rows) @ weights[slow]

    intercept = np.ones(len(everyone), np.float32)
    predictors = np.vstack([*fast.values(), intercept])  # (fast scorers + 1, users)
    fast_sum = weights[list(fast)] @ predictors[:-1]
    if not is_large or not fast:
        return fast_sum + in_chunks(slow_sum, everyone)

    sample = even_sample(candidates, REGRESSION_SAMPLE)
    coefficients = np.linalg.lstsq(predictors[:, sample].T, slow_sum(sample), rcond=1e-5)[0]
    scores = fast_sum + coefficients @ predictors

    below_shortlist = max(0, len(candidates) - shortlist_size)
    threshold = np.partition(scores[candidates], below_shortlist)[below_shortlist]
    shortlist = candidates[scores[candidates] >= threshold]
    scores[shortlist] = fast_sum[shortlist] + in_chunks(slow_sum, shortlist)
    return scores


def _full_scores(members: list[ValidatedScorer], everyone: Array, essential: Collection[int]) -> dict[int, Array]:
    """Everyone's standardised scores from each member that is fast or essential, by the member's index."""
    found = {}
    for index, member in enumerate(members):
        scores = member.model.everyone()
        if scores is not None:
            found[index] = member.standardise(scores)
    missing = [index for index in essential if index not in found]
    if missing:
        slow_members = [members[index] for index in missing]
        columns = in_chunks(lambda rows: _score_rows(slow_members, rows), everyone)
        found.update(zip(missing, columns.T, strict=True))
    return found


def _score_rows(members: list[ValidatedScorer], rows: Array) -> Array:
    """(rows, members) standardised scores."""
    scores = [member.standardise(member.model.by_fold(rows).mean(axis=1)) for member in members]
    return np.array(scores, np.float32).reshape(len(members), len(rows)).T

"""Fit on earlier dates, validate on the latest period, and score today's users."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date

import numpy as np

from workers.core.matrices import Array
from workers.core.parallel import in_threads
from workers.core.reach import RecallCurve
from workers.core.stacking import ranking_weights
from workers.history.features import Features
from workers.replay.examples import ReplayExamples, ReplaySnapshot, for_everyone
from workers.replay.prepared import Prepared
from workers.replay.scorers import SORTS, ScoreFunction, fit_scorers, scores_by
from workers.replay.targets import Target

MIN_TRAINING_JOINERS = 20
MIN_VALIDATION_JOINERS = 15
FOLDS = 3


@dataclass(frozen=True)
class ReplayValidation:
    """Users outside the seed, and their scores by scorers that had not seen what became of them."""

    examples: ReplayExamples
    # (rows, scorers)
    scores: Array
    # The date on which the list would have been made, or None where several dates were pooled.
    made: date | None

    def recall_curve(self, scores: Array) -> RecallCurve:
        """The recall curve of these scores, ranking each cutoff's users in a list of their own."""
        examples = self.examples
        curves = []
        weights = []
        for back in np.unique(examples.back[examples.outcome]):
            rows = examples.back == back
            curves.append(RecallCurve.of(scores[rows & examples.outcome], scores[rows], examples.weight[rows]))
            weights.append(examples.weight[rows & examples.outcome])
        places = np.concatenate([curve.places for curve in curves])
        return RecallCurve(places, np.concatenate(weights), compared=sum(curve.compared for curve in curves))


@dataclass(frozen=True)
class Sort:
    """A baseline that sorts by one feature: its name in a sentence, how it did, and today's scores by it."""

    name: str
    recall_curve: RecallCurve
    scores: Array


@dataclass(frozen=True)
class Replay:
    """`scores` are log odds, with a row per user of the history. Recall is among users who have any history."""

    target: Target
    scores: Array
    weights: dict[str, float]
    made: date | None
    recall_curve: RecallCurve
    best_sort: Sort
    # The share of those with a history, and of those with none, who turned out to be wanted.
    known_rate: float
    unknown_rate: float


def replay(prepared: Prepared, target: Target) -> Replay | None:
    """Replay the target's past. Returns None if too few people joined, or nobody did in the latest period."""
    with ThreadPoolExecutor(1) as background:
        describing = background.submit(_features_today, prepared, target)
        snapshots = in_threads(lambda back: ReplaySnapshot(target, back), target.cutoffs())
        # Nobody joins the buyers of an item that is no longer sold, and there is nothing to forecast.
        if not snapshots or not snapshots[0].has_joiners:
            return None
        snapshots = [snapshot for snapshot in snapshots if snapshot.has_joiners]
        training = ReplayExamples.joined(in_threads(ReplaySnapshot.training_examples, snapshots))
        if training.joiners < MIN_TRAINING_JOINERS:
            return None
        today = describing.result()
        fitting = background.submit(fit_scorers, training, list(today))
        validation = _validate(snapshots, training, list(today))
        scorers = fitting.result()
    if validation is None:
        return None
    weights, held_out = _blend(validation, {name: target.prior.get(name, 0) for name in scorers})
    latest = snapshots[0]
    unknown_outcomes = latest.outcome[~latest.known & ~latest.members]
    return Replay(
        target=target,
        scores=_score_everyone(today, scorers, weights),
        weights=weights,
        made=validation.made,
        recall_curve=validation.recall_curve(held_out),
        best_sort=_best_sort(validation, today),
        known_rate=float(np.average(validation.examples.outcome, weights=validation.examples.weight)),
        unknown_rate=float(unknown_outcomes.mean()) if len(unknown_outcomes) else 0.0,
    )


def _features_today(prepared: Prepared, target: Target) -> Features:
    features = prepared.features | target.extra_features(prepared.history, prepared.model, 0)
    if likeness := ReplaySnapshot(target, 0, prepared.model).likeness:
        features["likeness"] = likeness.of(prepared.tastes)
    return features


def _validate(snapshots: list[ReplaySnapshot], training: ReplayExamples, names: list[str]) -> ReplayValidation | None:
    """Validate on the latest period if enough people joined in it and before it, and otherwise by folds of users."""
    return _validate_on_latest(snapshots[0], training, names) or _cross_validate(snapshots, training, names)


def _validate_on_latest(latest: ReplaySnapshot, training: ReplayExamples, names: list[str]) -> ReplayValidation | None:
    held_out = latest.examples[~latest.examples.is_member]
    # Only the examples whose outcome was known by the latest cutoff.
    earlier = training[training.back >= latest.back + latest.target.horizon]
    if held_out.joiners < MIN_VALIDATION_JOINERS:
        return None
    if earlier.joiners < max(MIN_TRAINING_JOINERS, held_out.joiners / 10):
        return None
    scores = scores_by(fit_scorers(earlier, names), held_out.features)
    return ReplayValidation(held_out, scores, made=latest.history.period.date_at(latest.back))


def _cross_validate(
    snapshots: list[ReplaySnapshot], training: ReplayExamples, names: list[str]
) -> ReplayValidation | None:
    latest = snapshots[0]
    # Cutoffs a whole horizon apart, so that no outcome is counted twice.
    disjoint = [snapshot for snapshot in snapshots if (snapshot.back - latest.back) % latest.target.horizon == 0]
    pooled = ReplayExamples.joined([snapshot.examples for snapshot in disjoint])
    pooled = pooled[~pooled.is_member]
    if pooled.joiners < MIN_VALIDATION_JOINERS:
        return None
    folds = []
    scores = []
    for fold in range(FOLDS):
        scorers = fit_scorers(training[training.user % FOLDS != fold], names)
        held_out = pooled[pooled.user % FOLDS == fold]
        folds.append(held_out)
        scores.append(scores_by(scorers, held_out.features))
    return ReplayValidation(ReplayExamples.joined(folds), np.vstack(scores), made=None)


def _blend(validation: ReplayValidation, priors: dict[str, float]) -> tuple[dict[str, float], Array]:
    """The scorers' weights, and each validation example's score by weights that were fitted on other users."""
    examples = validation.examples
    scores = validation.scores
    prior = np.array(list(priors.values())) / sum(priors.values())

    def fit_on(rows: Array) -> Array:
        labels = examples.outcome.astype(int)
        row_weights = examples.weight * rows
        class_totals = np.bincount(labels, row_weights, minlength=2)
        if not class_totals.all():
            return prior
        return ranking_weights(scores, examples.outcome, row_weights / class_totals[labels], prior)

    # Divided by the number of folds first, so that the halves are independent of them.
    in_first_half = (examples.user // FOLDS) % 2 == 0
    held_out = np.where(in_first_half, scores @ fit_on(~in_first_half), scores @ fit_on(in_first_half))
    weights = fit_on(np.ones(len(scores), bool))
    return dict(zip(priors, weights.tolist(), strict=True)), held_out


def _best_sort(validation: ReplayValidation, today: Features) -> Sort:
    """The best sort by one feature in either direction. It is chosen with hindsight, to be hard to beat."""
    sorts = []
    for column, feature in enumerate(today):
        if feature not in SORTS:
            continue
        values = validation.examples.features[:, column].astype(float)
        sorts.append((SORTS[feature], feature, 1, validation.recall_curve(values)))
        sorts.append((f"{SORTS[feature]} in reverse", feature, -1, validation.recall_curve(-values)))
    recalls = [curve.recall(0.1) for *_, curve in sorts]
    name, feature, sign, curve = sorts[np.argmax(recalls)]
    return Sort(name, curve, sign * today[feature])


def _score_everyone(features: Features, scorers: dict[str, ScoreFunction], weights: dict[str, float]) -> Array:
    used = {name: scorer for name, scorer in scorers.items() if weights[name]}
    shares = np.array([weights[name] for name in used], np.float32)
    return for_everyone(features, lambda rows: scores_by(used, rows) @ shares)

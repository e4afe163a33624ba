"""Fit on earlier dates, judge on the latest period, and score today's users."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date

import numpy as np

from workers.core.matrices import Array
from workers.core.parallel import in_threads
from workers.core.reach import Reach
from workers.core.stacking import fit_weights
from workers.history.features import Features
from workers.replay.examples import Examples, Moment, for_everyone
from workers.replay.prepared import Prepared
from workers.replay.scorers import SORTS, Scorer, fit_scorers, scores_by
from workers.replay.targets import Target

# The people who must have joined on the dates that are learnt from, and on those that are judged.
MIN_LEARNT = 20
MIN_JUDGED = 15
FOLDS = 3


@dataclass(frozen=True)
class Trial:
    """Users outside the seed, and their scores by scorers that had not seen what became of them."""

    examples: Examples
    # (rows, scorers)
    scores: Array
    # The date on which the list would have been made, or None where several dates were pooled.
    made: date | None

    def reach(self, scores: Array) -> Reach:
        """Each date has its own list."""
        examples = self.examples
        reaches = []
        weights = []
        for back in np.unique(examples.back[examples.outcome]):
            rows = examples.back == back
            reaches.append(Reach.of(scores[rows & examples.outcome], scores[rows], examples.weight[rows]))
            weights.append(examples.weight[rows & examples.outcome])
        places = np.concatenate([reach.places for reach in reaches])
        return Reach(places, np.concatenate(weights), sum(reach.compared for reach in reaches))


@dataclass(frozen=True)
class Sort:
    """What a spreadsheet could do: its name in a sentence, how it did, and today's scores by it."""

    name: str
    reach: Reach
    scores: Array


@dataclass(frozen=True)
class Replay:
    """`scores` are log odds, with a row per user of the history. Reaches are among users who have any history."""

    target: Target
    scores: Array
    weights: dict[str, float]
    made: date | None
    reach: Reach
    best_sort: Sort
    # The share of those with a history, and of those with none, who turned out to be wanted.
    known_rate: float
    unknown_rate: float


def replay(prepared: Prepared, target: Target) -> Replay | None:
    """None where too few people joined, or nobody lately."""
    with ThreadPoolExecutor(1) as aside:
        describing = aside.submit(_features_today, prepared, target)
        moments = in_threads(lambda back: Moment(target, back), target.cut_offs())
        # Nobody joins the buyers of an item that is no longer sold, and there is nothing to forecast.
        if not moments or not moments[0].has_joiners:
            return None
        moments = [moment for moment in moments if moment.has_joiners]
        training = Examples.joined(in_threads(Moment.training_examples, moments))
        if training.joiners < MIN_LEARNT:
            return None
        today = describing.result()
        fitting = aside.submit(fit_scorers, training, list(today))
        trial = _try_out(moments, training, list(today))
        scorers = fitting.result()
    if trial is None:
        return None
    weights, held_out = _blend(trial, {name: target.prior.get(name, 0) for name in scorers})
    latest = moments[0]
    unknown = latest.outcome[~latest.known & ~latest.members]
    return Replay(
        target=target,
        scores=_score_everyone(today, scorers, weights),
        weights=weights,
        made=trial.made,
        reach=trial.reach(held_out),
        best_sort=_best_sort(trial, today),
        known_rate=float(np.average(trial.examples.outcome, weights=trial.examples.weight)),
        unknown_rate=float(unknown.mean()) if len(unknown) else 0.0,
    )


def _features_today(prepared: Prepared, target: Target) -> Features:
    features = prepared.features | target.evidence(prepared.history, prepared.model, 0)
    if likeness := Moment(target, 0, prepared.model).likeness:
        features["likeness"] = likeness.of(prepared.tastes)
    return features


def _try_out(moments: list[Moment], training: Examples, names: list[str]) -> Trial | None:
    """On the latest period, by what was known before it. Where too few joined for that, by folds of users."""
    latest = moments[0]
    judged = latest.examples[~latest.examples.is_member]
    earlier = training[training.back >= latest.back + latest.target.horizon]
    if judged.joiners >= MIN_JUDGED and earlier.joiners >= max(MIN_LEARNT, judged.joiners / 10):
        scores = scores_by(fit_scorers(earlier, names), judged.features)
        return Trial(judged, scores, latest.history.period.date_at(latest.back))
    apart = [moment.examples for moment in moments if (moment.back - latest.back) % latest.target.horizon == 0]
    judged = Examples.joined(apart)
    judged = judged[~judged.is_member]
    if judged.joiners < MIN_JUDGED:
        return None
    folds = [judged[judged.user % FOLDS == fold] for fold in range(FOLDS)]
    scores = np.vstack(
        [
            scores_by(fit_scorers(training[training.user % FOLDS != number], names), fold.features)
            for number, fold in enumerate(folds)
        ]
    )
    return Trial(Examples.joined(folds), scores, None)


def _blend(trial: Trial, priors: dict[str, float]) -> tuple[dict[str, float], Array]:
    """The scorers' weights, and the trial's scores by weights that were fitted on other users."""
    examples = trial.examples
    prior = np.array(list(priors.values())) / sum(priors.values())
    half = examples.user // FOLDS % 2 == 0

    def fitted(rows: Array) -> Array:
        sides = np.bincount(examples.outcome, examples.weight * rows, 2)
        if not sides.all():
            return prior
        return fit_weights(trial.scores, examples.outcome, examples.weight * rows / sides[examples.outcome * 1], prior)

    held_out = np.where(half, trial.scores @ fitted(~half), trial.scores @ fitted(half))
    weights = fitted(np.ones(len(half), bool))
    return dict(zip(priors, weights.tolist(), strict=True)), held_out


def _best_sort(trial: Trial, today: Features) -> Sort:
    """Either way round, and chosen with hindsight, so that it is as hard to beat as it can be."""
    tried = {
        (name, sign): trial.reach(sign * trial.examples.features[:, column].astype(float))
        for column, name in enumerate(today)
        if name in SORTS
        for sign in (1, -1)
    }
    name, sign = max(tried, key=lambda sort: tried[sort].recall(0.1))
    return Sort(SORTS[name] + ("" if sign > 0 else " in reverse"), tried[name, sign], sign * today[name])


def _score_everyone(features: Features, scorers: dict[str, Scorer], weights: dict[str, float]) -> Array:
    used = {name: scorer for name, scorer in scorers.items() if weights[name]}
    shares = np.array([weights[name] for name in used], np.float32)
    return for_everyone(features, lambda rows: scores_by(used, rows) @ shares)

"""The stages that make a recommender.

Sources are fitted twice. First without the latest events, so that the ranker and pre-ranker learn from candidates
whose outcome the sources had not seen; then on everything, to serve.
"""

import tempfile
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import cast

import numpy as np
import xgboost

from workers.clicks.scoring import Scorer
from workers.core import progress
from workers.core.errors import BadInput
from workers.core.matrices import Array, spaced
from workers.core.trees import tree_device
from workers.recommendations import towers
from workers.recommendations.ground import Ground, Visitor, save_catalogue
from workers.recommendations.judge import Case, judge
from workers.recommendations.recall import Recall, fit_sources
from workers.recommendations.recommender import Stages
from workers.recommendations.split import split_time
from workers.recommendations.stages import TRAIN_RECOMMENDER, RecommenderInput, RecommenderResult

MAX_USERS = 3000
NEGATIVES = 150
TREES = {
    **{"objective": "binary:logistic", "max_depth": 5, "eta": 0.06, "min_child_weight": 20},
    **{"subsample": 0.8, "colsample_bytree": 0.4, "max_bin": 64},
}
ROUNDS = 200
# Every fourth user is kept from the first rankers, to judge them.
JUDGED = 4


@TRAIN_RECOMMENDER.implement
def train_recommender(out: Path, given: RecommenderInput) -> RecommenderResult:
    ground = replace(Ground.read(given.version, given.options), build=given.build)
    split = split_time(ground)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        past = ground.before(split, given.earlier_build)
        fit_sources(scratch, past)
        progress.report(0.3)
        recall = Recall(scratch, past, given.repeats)
        scorer = Scorer(given.ranker, given.version, ground.options.policy.as_settings()) if given.ranker else None
        cases = _cases(ground, recall, split)
        progress.report(0.45)

        def fit_rankers(folder: Path, cases: list[Case]) -> xgboost.Booster:
            trees = _fit_trees(cases)
            towers.fit_towers(
                folder, recall, _lessons(cases, recall, trees if given.teacher == "ranker" else None, scorer, split)
            )
            return trees

        trees = fit_rankers(scratch, [case for number, case in enumerate(cases) if number % JUDGED])
        judged = judge(Stages(recall, towers.PreRanker(scratch, recall), trees), cases[::JUDGED])
        fit_rankers(out, cases).save_model(out / "trees.ubj")
    progress.report(0.7)
    save_catalogue(out, ground.catalogue)
    result = {
        "options": asdict(given.options),
        "repeats": given.repeats,
        "catalogue": int(ground.available.sum()),
        "search_recall": fit_sources(out, ground),
        "held_out_from": f"{datetime.fromtimestamp(split / 1000, UTC):%Y-%m-%d}",
        **judged,
    }
    return cast(RecommenderResult, result)


def _cases(ground: Ground, recall: Recall, split: int) -> list[Case]:
    later = ground.liked[ground.liked.time >= split]
    cases = []
    for key in spaced(np.unique(later.user), MAX_USERS).tolist():
        visitor: Visitor = recall.ground.visitor(key)
        wanted = np.unique(later.item[later.of(key)])
        if len(wanted := wanted[recall.allowed(visitor)[wanted]]):
            cases.append(Case(visitor, recall(visitor), wanted))
    if sum(case.hits.any() for case in cases) < 2 * JUDGED:
        raise BadInput(
            "Too few users went on to like something that could be recommended to them, so no ranker can be learnt. "
            "Load more events, or allow repeats."
        )
    return cases


def _fit_trees(cases: list[Case]) -> xgboost.Booster:
    rng = np.random.default_rng(0)
    rows = []
    labels = []
    weights = []
    for case in cases:
        share = min(1, NEGATIVES / len(case.hits))
        kept = case.hits | (rng.random(len(case.hits)) < share)
        rows.append(case.candidates.features[kept])
        labels.append(case.hits[kept])
        # Someone who buys a hundred things must not count as a hundred users.
        weights.append(np.where(case.hits[kept], 1, 1 / share) * min(1, (10 / len(case.wanted)) ** 0.5))
    data = xgboost.DMatrix(np.vstack(rows), np.concatenate(labels), weight=np.concatenate(weights))
    return xgboost.train({**TREES, "device": tree_device()}, data, ROUNDS)


def _lessons(
    cases: list[Case], recall: Recall, trees: xgboost.Booster | None, scorer: Scorer | None, time: int
) -> list[towers.Lesson]:
    rng = np.random.default_rng(0)
    lessons = []
    for case in [case for case in cases if len(case.hits) > towers.TOP]:
        if trees is None:
            draws = [towers.from_outcomes(case.hits, rng) for _ in range(4 * (0 < case.hits.mean() < 1))]
        else:
            scores: Array = trees.inplace_predict(case.candidates.features)
            if scorer:
                ids = recall.ground.catalogue.ids.gather(case.candidates.items).to_list()
                scores = scorer.ranker.scores(scorer.features(case.visitor.key, ids, time, {}, []))
            draws = [towers.from_ranker(scores, rng) for _ in range(4)]
        lessons += [towers.Lesson(case.visitor, case.candidates, places) for places in draws]
    return lessons

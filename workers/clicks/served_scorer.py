"""Run a `ClickScorer` in a model process."""

import base64
from collections.abc import Callable

from workers.clicks.scoring import ClickScorer
from workers.clicks.served import SCORER, ScoreAnswer, ScoreRequest, ScorerSetup


@SCORER.implement
def load_scorer(setup: ScorerSetup) -> Callable[[ScoreRequest], ScoreAnswer]:
    scorer = ClickScorer(setup.ranker, setup.version, setup.policy.as_settings())
    scorer.warm_up()

    def answer(request: ScoreRequest) -> ScoreAnswer:
        scored = scorer.score(request.user, request.items, request.time, request.context, request.live, request.mix)
        return ScoreAnswer(
            scores=scored["scores"],
            unused_context=scored["unused_context"],
            logged_items=scored["logged"],
            features=base64.b64decode(scored["features"]),
        )

    return answer

"""Run a `RecommendationModel` in a model process."""

import base64
from collections.abc import Callable

from workers.recommendations.recommender import RecommendationModel
from workers.recommendations.served import RECOMMENDER, RecommendAnswer, RecommenderSetup, RecommendRequest


@RECOMMENDER.implement
def load_recommender(setup: RecommenderSetup) -> Callable[[RecommendRequest], RecommendAnswer]:
    recommender = RecommendationModel(setup.recommender, setup.version, setup.ranker, setup.policy.as_settings())
    recommender.warm_up()

    def answer(request: RecommendRequest) -> RecommendAnswer:
        recommended = recommender.recommend(
            user=request.user,
            top=request.top,
            live=request.live,
            without=request.without,
            time=request.time,
            context=request.context,
            explain=request.explain,
        )
        return RecommendAnswer(
            items=recommended["items"],
            scores=recommended["scores"],
            why_empty=recommended["why_empty"],
            features=base64.b64decode(recommended.get("features", "")),
            stages=recommended.get("stages"),
        )

    return answer

"""Answer a request for one user's recommendations."""

from typing import Any

from django.utils import timezone

from audiences.clicks.models import Ranker
from audiences.clicks.serving import log_request
from audiences.clicks.stand_ins import who_answers
from audiences.clicks.state import Choice, latest_tables, ranker_for
from audiences.recommendations.models import Recommender
from audiences.serving.live_events import milliseconds
from audiences.serving.processes import ModelProcess, model_process
from audiences.serving.visitors import Visitor
from audiences.universes.models import Universe
from workers.core.errors import BadInput
from workers.core.manifest import Summary
from workers.recommendations.served import RECOMMENDER, RecommendAnswer, RecommenderSetup, RecommendRequest


def recommender_of(universe: Universe) -> Recommender | None:
    return Recommender.objects.select_related("folder").filter(universe=universe).first()


def process_of(
    universe: Universe, recommender: Recommender, ranker: Ranker | None
) -> ModelProcess[RecommenderSetup, RecommendRequest, RecommendAnswer]:
    """The model process that recommends with this click ranker, or with none."""
    setup = RecommenderSetup(
        recommender=recommender.folder.location,
        version=latest_tables(universe).location,
        ranker=ranker.folder.location if ranker else None,
        policy=universe.policy,
    )
    ranker_id = ranker.pk if ranker else None
    name = ("recommender", universe.pk, recommender.options["repeats"], ranker_id)
    return model_process(name, RECOMMENDER, setup)


def warm_up_for(ranker: Ranker) -> None:
    """Start, in the background, the recommender that is about to rank with this click ranker."""
    universe = ranker.universe
    recommender = recommender_of(universe)
    if recommender and recommender.options["click_ranker"]:
        process_of(universe, recommender, ranker).warm_up()


def recommend(
    universe: Universe, user_id: str, top: int, context: dict[str, Any], explain: bool = False, hidden: bool = False
) -> Summary:
    """A user's `top` items. The request is logged if a click ranker ranked them, unless it only asks to `explain`."""
    recommender = recommender_of(universe)
    if not recommender:
        raise BadInput(f"{universe} has no recommender yet. Prepare one first.")
    visitor = Visitor.of(universe, user_id, older_too=True, hidden=hidden)
    now = timezone.now()
    choice = ranker_for(universe, visitor.person) if recommender.options["click_ranker"] else Choice()
    wanted = process_of(universe, recommender, choice.ranker)
    process, choice = who_answers(universe, wanted, choice)
    request = RecommendRequest(
        user=visitor.key,
        top=top,
        live=visitor.events,
        without=recommender.options["without"],
        time=milliseconds(now),
        context=context,
        explain=explain,
    )
    answer = process.ask(request)
    request_id = None
    if choice.ranker and answer.features and not explain:
        request_id = log_request(universe, visitor, choice, now, context, answer.items, answer.features)
    response: Summary = {
        "items": answer.items,
        "scores": answer.scores,
        "why_empty": answer.why_empty,
        "request_id": request_id,
        "ranker_id": choice.ranker.pk if choice.ranker else None,
        "known_user": visitor.is_known,
    }
    if explain:
        response["stages"] = answer.stages
    return response

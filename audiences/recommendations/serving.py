"""Answer a request for one user's recommendations."""

from typing import Any

from django.utils import timezone

from audiences.clicks.models import Ranker
from audiences.clicks.serving import log_request
from audiences.clicks.stand_ins import who_answers
from audiences.clicks.state import Choice, latest_tables, ranker_for
from audiences.recommendations.models import Recommender
from audiences.serving.live_events import milliseconds
from audiences.serving.processes import Resident, resident
from audiences.serving.visitors import Visitor
from audiences.universes.models import Universe
from workers.core.errors import BadInput
from workers.core.manifest import Summary


def recommender_of(universe: Universe) -> Recommender | None:
    return Recommender.objects.select_related("folder").filter(universe=universe).first()


def process_of(universe: Universe, recommender: Recommender, ranker: Ranker | None) -> Resident:
    folders = {"recommender": recommender.folder, "version": latest_tables(universe)}
    name = ("recommender", universe.pk, recommender.options["repeats"], ranker and ranker.pk)
    if ranker:
        folders["ranker"] = ranker.folder
    return resident(name, "workers.recommendations.recommender:Recommender", universe.policy, **folders)


def warm_up_for(ranker: Ranker) -> None:
    """Start the recommender that is about to rank with it."""
    universe = ranker.universe
    if (recommender := recommender_of(universe)) and recommender.options["click_ranker"]:
        process_of(universe, recommender, ranker).warm_up()


def recommend(
    universe: Universe, user_id: str, top: int, context: dict[str, Any], explain: bool = False, hidden: bool = False
) -> Summary:
    """What is only looked at, with `explain`, is not logged."""
    if not (recommender := recommender_of(universe)):
        raise BadInput(f"{universe} has no recommender yet. Prepare one first.")
    visitor = Visitor.of(universe, user_id, older_too=True, hidden=hidden)
    now = timezone.now()
    choice = ranker_for(universe, visitor.person) if recommender.options["click_ranker"] else Choice()
    process, choice = who_answers(universe, process_of(universe, recommender, choice.ranker), choice)
    ranker = choice.ranker
    asked = {
        "user": visitor.key,
        "top": top,
        "live": visitor.events,
        "time": milliseconds(now),
        "context": context,
    }
    answer = process.call("recommend", without=recommender.options["without"], explain=explain, **asked)
    request_id = None
    features = answer.pop("features", None)
    if ranker and features and not explain:
        request_id = log_request(universe, visitor, choice, now, context, answer["items"], features)
    return {**answer, "request_id": request_id, "ranker_id": ranker and ranker.pk, "known_user": visitor.is_known}

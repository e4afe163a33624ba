"""Answer a request for one user's recommendations."""

from typing import Any

from django.utils import timezone

from audiences.models import Ranker, Recommender, Universe
from audiences.ranking import logs
from audiences.ranking.serving import Visitor, log_request, scorer
from audiences.ranking.state import Choice, latest_tables, ranker_for
from audiences.residents import Resident, resident, warm_up
from workers.errors import BadInput
from workers.manifest import Summary


def recommender_of(universe: Universe) -> Recommender | None:
    return Recommender.objects.select_related("folder").filter(universe=universe).first()


def process_of(universe: Universe, recommender: Recommender, ranker: Ranker | None) -> Resident:
    folders = {"recommender": recommender.folder, "version": latest_tables(universe)}
    name = ("recommender", universe.pk, recommender.options["repeats"], ranker and ranker.pk)
    if ranker:
        folders["ranker"] = ranker.folder
    return resident(name, "workers.recommend.recommender:Recommender", universe.policy, **folders)


def warm_up_for(ranker: Ranker) -> None:
    """Start the processes that it is about to serve from."""
    universe = ranker.universe
    warm_up(scorer(ranker, universe))
    if (recommender := recommender_of(universe)) and recommender.options["click_ranker"]:
        warm_up(process_of(universe, recommender, ranker))


def recommend(
    universe: Universe, user_id: str, top: int, context: dict[str, Any], explain: bool = False, hidden: bool = False
) -> Summary:
    """What is only looked at, with `explain`, is not logged."""
    if not (recommender := recommender_of(universe)):
        raise BadInput(f"{universe} has no recommender yet. Prepare one first.")
    visitor, now = Visitor.of(universe, user_id, older_too=True, hidden=hidden), timezone.now()
    choice = ranker_for(universe, visitor.person) if recommender.options["click_ranker"] else Choice()
    ranker = choice.ranker
    asked = {
        "user": visitor.key,
        "top": top,
        "live": visitor.events,
        "time": logs.milliseconds(now),
        "context": context,
    }
    answer = process_of(universe, recommender, ranker).call(
        "recommend", without=recommender.options["without"], explain=explain, **asked
    )
    request_id, features = None, answer.pop("features", None)
    if ranker and features and not explain:
        request_id = log_request(universe, visitor, choice, now, context, answer["items"], features)
    return {**answer, "request_id": request_id, "ranker_id": ranker and ranker.pk}

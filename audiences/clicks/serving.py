"""Answer a scoring request."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django.utils import timezone

from audiences.clicks import request_log
from audiences.clicks.models import Ranker, Served, checksums
from audiences.clicks.stand_ins import who_answers
from audiences.clicks.state import Choice, latest_tables, ranker_for
from audiences.serving.live_events import milliseconds
from audiences.serving.processes import ModelProcess, model_process
from audiences.serving.visitors import Visitor
from audiences.universes.models import Universe
from workers.clicks.served import SCORER, ScoreAnswer, ScoreRequest, ScorerSetup
from workers.core.errors import BadInput
from workers.core.manifest import Summary


def scorer(ranker: Ranker, universe: Universe) -> ModelProcess[ScorerSetup, ScoreRequest, ScoreAnswer]:
    """The model process that scores with this ranker, on the universe's latest tables."""
    setup = ScorerSetup(ranker.folder.location, latest_tables(universe).location, universe.policy)
    return model_process(ranker.folder.key, SCORER, setup)


def score(
    universe: Universe,
    visitor: Visitor,
    items: list[str],
    context: dict[str, Any],
    at: datetime | None = None,
    mix: dict[str, float] | None = None,
    ranker_id: int | None = None,
) -> Summary:
    choice = ranker_for(universe, visitor.person, ranker_id)
    if not choice.ranker:
        raise BadInput(f"{universe} has no ranker {ranker_id or 'yet'}. Train one, and promote it.")
    process = scorer(choice.ranker, universe)
    if not ranker_id:
        process, choice = who_answers(universe, process, choice)
    at = at or timezone.now()
    request = ScoreRequest(
        user=visitor.key, items=items, time=milliseconds(at), context=context, live=visitor.events, mix=mix
    )
    answer = process.ask(request)
    other_items = set(items).difference(answer.logged_items)
    request_id = log_request(universe, visitor, choice, at, context, answer.logged_items, answer.features, other_items)
    return {
        "request_id": request_id,
        "ranker_id": choice.ranker.pk if choice.ranker else None,
        "known_user": visitor.is_known,
        "scores": answer.scores,
        "unused_context": answer.unused_context,
    }


def log_request(
    universe: Universe,
    visitor: Visitor,
    choice: Choice,
    at: datetime,
    context: dict[str, Any],
    items: list[str],
    features: bytes,
    other_items: Iterable[str] = (),
) -> str:
    """Queue a request for the log, and return the id by which its events name it. `features` are those of `items`."""
    served = Served(
        universe_id=universe.pk,
        request_id=request_log.new_request_id(),
        person=visitor.person,
        ranker=choice.ranker,
        trial_id=choice.trial_id,
        at=at,
        context=context,
        items=items,
        features=features,
        other_items=checksums(other_items),
    )
    if visitor.may_log:
        request_log.log_served(served)
    return served.request_id

"""Answer a scoring request."""

import base64
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django.utils import timezone

from audiences.clicks import request_log
from audiences.clicks.models import Ranker, Served, checksums
from audiences.clicks.stand_ins import who_answers
from audiences.clicks.state import Choice, latest_tables, ranker_for
from audiences.serving.live_events import milliseconds
from audiences.serving.processes import Resident, resident
from audiences.serving.visitors import Visitor
from audiences.universes.models import Universe
from workers.core.errors import BadInput
from workers.core.manifest import Summary


def scorer(ranker: Ranker, universe: Universe) -> Resident:
    folders = {"ranker": ranker.folder, "version": latest_tables(universe)}
    return resident(ranker.folder.key, "workers.clicks.scoring:Scorer", universe.policy, **folders)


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
    answer = process.call(
        "score",
        user=visitor.key,
        items=items,
        time=milliseconds(at),
        context=context,
        live=visitor.events,
        mix=mix,
    )
    others = set(items).difference(answer["logged"])
    return {
        "request_id": log_request(universe, visitor, choice, at, context, answer["logged"], answer["features"], others),
        "ranker_id": choice.ranker and choice.ranker.pk,
        "known_user": visitor.is_known,
        "scores": answer["scores"],
        "unused_context": answer["unused_context"],
    }


def log_request(
    universe: Universe,
    visitor: Visitor,
    choice: Choice,
    at: datetime,
    context: dict[str, Any],
    items: list[str],
    features: str,
    other_items: Iterable[str] = (),
) -> str:
    """`features` are those of `items`. Returns the id by which its events name it."""
    served = Served(
        universe_id=universe.pk,
        request_id=request_log.new_request_id(),
        person=visitor.person,
        ranker=choice.ranker,
        trial_id=choice.trial_id,
        at=at,
        context=context,
        items=items,
        features=base64.b64decode(features),
        other_items=checksums(other_items),
    )
    if visitor.may_log:
        request_log.log_served(served)
    return served.request_id

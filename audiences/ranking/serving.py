"""Answer a scoring request."""

import base64
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.utils import timezone

from audiences.models import Ranker, Served, Universe
from audiences.ranking import logs
from audiences.ranking.contact_ids import ids_of, standard_spelling
from audiences.ranking.models import checksums
from audiences.ranking.stand_ins import who_answers
from audiences.ranking.state import Choice, latest_tables, ranker_for
from audiences.residents import Resident, resident
from workers.errors import BadInput
from workers.features.log import Live
from workers.manifest import Summary
from workers.tables.directory import NOBODY, directory


@dataclass
class Visitor:
    """Whom a request is about. Someone forgotten, or hidden from the caller, is a stranger of whom nothing is kept."""

    person: str
    key: int
    events: list[Live]
    may_log: bool

    @classmethod
    def of(
        cls,
        universe: Universe,
        user_id: str,
        before: datetime | None = None,
        older_too: bool = False,
        hidden: bool = False,
    ) -> "Visitor":
        people = directory(universe.identity.path)
        own_id = user_id if hidden else ids_of(universe, user_id)[0]
        person = people.person(own_id)
        if hidden or person in people.forgotten:
            return cls(person, NOBODY, [], may_log=False)
        key = people.key(own_id)
        events = logs.events_of(universe, person, key, before, older_too)
        # What was logged under their e-mail or phone before it was known to be theirs.
        aliases = {people.person(user_id), people.person(standard_spelling(user_id))} - {person}
        for alias in sorted(aliases):
            events += logs.events_of(universe, alias, key, before, older_too)
            events.sort(key=lambda event: event["time"])
        return cls(person, key, events, may_log=True)

    @property
    def is_known(self) -> bool:
        return self.key != NOBODY


def scorer(ranker: Ranker, universe: Universe) -> Resident:
    folders = {"ranker": ranker.folder, "version": latest_tables(universe)}
    return resident(ranker.folder.key, "workers.rankers.scoring:Scorer", universe.policy, **folders)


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
        time=logs.milliseconds(at),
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
        request_id=logs.new_request_id(),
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
        logs.log_served(served)
    return served.request_id

"""Answer a scoring request, and change which ranker does."""

import base64
import uuid
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db import IntegrityError, transaction
from django.utils import timezone

from audiences.models import Account, Promotion, Ranker, Served, Trial, Universe
from audiences.privacy.models import audit
from audiences.ranking import logs
from audiences.ranking.state import Choice, latest_tables, ranker_for
from audiences.ranking.trials import outcome_of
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
        person, key = people.person(user_id), people.key(user_id)
        if hidden or person in people.forgotten:
            return cls(person, NOBODY, [], may_log=False)
        return cls(person, key, logs.events_of(universe, person, key, before, older_too), may_log=True)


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
    if not (ranker := choice.ranker):
        raise BadInput(f"{universe} has no ranker {ranker_id or 'yet'}. Train one, and promote it.")
    at = at or timezone.now()
    asked = {
        "user": visitor.key,
        "items": items,
        "time": logs.milliseconds(at),
        "context": context,
        "live": visitor.events,
    }
    answer = scorer(ranker, universe).call("score", mix=mix, **asked)
    request_id = log_request(universe, visitor, choice, at, context, answer["logged"], answer["features"])
    return {
        "request_id": request_id,
        "ranker_id": ranker.pk,
        **{name: answer[name] for name in ("scores", "unused_context")},
    }


def log_request(
    universe: Universe,
    visitor: Visitor,
    choice: Choice,
    at: datetime,
    context: dict[str, Any],
    items: list[str],
    features: str,
) -> str:
    """Returns the id by which its events name it."""
    served = Served(
        universe_id=universe.pk,
        person=visitor.person,
        ranker=choice.ranker,
        trial_id=choice.trial_id,
        at=at,
        context=context,
        items=items,
    )
    served.request_id, served.features = uuid.uuid4().hex, base64.b64decode(features)
    if visitor.may_log:
        logs.log_served(served)
    return served.request_id


@transaction.atomic
def promote(ranker: Ranker, account: Account | None) -> None:
    end_trial(ranker.universe)
    if Ranker.promoted(ranker.universe) != ranker:
        Promotion.objects.create(universe=ranker.universe, ranker=ranker)
        audit(account, "promoted", f"the ranker {ranker}", ranker.universe)


@transaction.atomic
def roll_back(universe: Universe, account: Account) -> Ranker:
    if len(latest := list(universe.promotions.all()[:2])) < 2:
        raise BadInput("No other ranker served before this one.")
    end_trial(universe)
    latest[0].delete()
    audit(account, "rolled back", f"from the ranker {latest[0].ranker} to {latest[1].ranker}", universe)
    return latest[1].ranker


def start_trial(challenger: Ranker, share: float, account: Account) -> Trial:
    universe = challenger.universe
    if (champion := Ranker.promoted(universe)) in (None, challenger):
        raise BadInput("A test needs two rankers: one that serves, and another to challenge it.")
    try:
        with transaction.atomic():
            trial = Trial.objects.create(universe=universe, champion=champion, challenger=challenger, share=share)
    except IntegrityError:
        raise BadInput("A test is running already. End it first.") from None
    audit(account, "tested", str(trial), universe)
    return trial


def end_trial(universe: Universe) -> None:
    for trial in universe.trials.filter(ended_at=None):
        Trial.objects.filter(pk=trial.pk).update(ended_at=timezone.now(), result=outcome_of(trial))


def delete(ranker: Ranker, account: Account) -> None:
    universe = ranker.universe
    if Ranker.promoted(universe) == ranker or ranker.challenged.filter(ended_at=None).exists():
        raise BadInput("This ranker is serving. Promote another first.")
    audit(account, "deleted", f"the ranker {ranker}", universe)
    ranker.delete()

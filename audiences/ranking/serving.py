"""Answer a scoring request, and change which ranker does."""

import base64
import hashlib
import uuid
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db import IntegrityError, transaction
from django.utils import timezone

from audiences.models import Account, Promotion, Ranker, Served, Trial, Universe
from audiences.privacy.models import audit
from audiences.ranking import logs
from audiences.ranking.trials import outcome_of
from audiences.residents import Resident, resident
from workers.errors import BadInput
from workers.features.log import Live
from workers.manifest import Summary
from workers.tables.directory import NOBODY, directory


@dataclass
class Visitor:
    """Whom a request is about. Someone who was forgotten is a stranger, of whom nothing is kept."""

    person: str
    key: int
    events: list[Live]
    may_log: bool

    @classmethod
    def of(cls, universe: Universe, user_id: str, blocks_too: bool = False) -> "Visitor":
        people = directory(universe.identity.path)
        person, key = people.person(user_id), people.key(user_id)
        if person in people.forgotten:
            return cls(person, NOBODY, [], may_log=False)
        return cls(person, key, logs.events_of(universe, person, key, blocks_too), may_log=True)


def scorer(ranker: Ranker, universe: Universe) -> Resident:
    folders = {"ranker": ranker.folder, "version": universe.latest_version.folder}
    return resident(ranker.folder.key, "workers.rankers.scoring:Scorer", **folders)


def is_challenged(trial: Trial, person: str) -> bool:
    """By a hash, so that a user keeps their side for the whole test."""
    return int.from_bytes(hashlib.sha256(f"{trial.salt} {person}".encode()).digest()[:8]) < trial.share * 2**64


def ranker_for(universe: Universe, person: str) -> tuple[Ranker | None, Trial | None]:
    if trial := universe.trials.filter(ended_at=None).first():
        chosen = trial.challenger_id if is_challenged(trial, person) else trial.champion_id
        return Ranker.objects.select_related("folder").get(pk=chosen), trial
    return Ranker.promoted(universe), None


def score(
    universe: Universe,
    visitor: Visitor,
    items: list[str],
    context: dict[str, Any],
    at: datetime | None = None,
    mix: dict[str, float] | None = None,
    ranker: Ranker | None = None,
) -> Summary:
    ranker, trial = (ranker, None) if ranker else ranker_for(universe, visitor.person)
    if not ranker:
        raise BadInput(f"{universe} has no ranker yet. Train one, and promote it.")
    at, request_id = at or timezone.now(), uuid.uuid4().hex
    asked = {
        "user": visitor.key,
        "items": items,
        "time": logs.milliseconds(at),
        "context": context,
        "live": visitor.events,
    }
    answer = scorer(ranker, universe).call("score", mix=mix, **asked)
    if visitor.may_log:
        about = {
            "universe_id": universe.pk,
            "person": visitor.person,
            "at": at,
            "request_id": request_id,
            "context": context,
        }
        logs.log_served(
            Served(
                ranker=ranker,
                trial=trial,
                items=answer["logged"],
                features=base64.b64decode(answer["features"]),
                **about,
            )
        )
    return {"request_id": request_id, "ranker_id": ranker.pk, "scores": answer["scores"]}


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
            trial = Trial.objects.create(universe=universe, champion=champion, challenger=challenger, share=share)  # type: ignore[misc]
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

"""Store a batch of live events, and say which of them will not have the effect that their sender may expect."""

import copy
from collections.abc import Collection, Sequence

from audiences.clicks import request_log
from audiences.clicks.models import Served
from audiences.core.accounts.models import Account
from audiences.serving import logs
from audiences.serving.contact_ids import as_plain_id, ids_of, may_be_a_contact
from audiences.serving.models import LiveEvent
from audiences.universes import access
from audiences.universes.models import Universe
from workers.core.manifest import Summary
from workers.reading.events import is_known
from workers.universe.directory import NOBODY, directory
from workers.universe.meanings import CLICKS, IMPRESSIONS, MEANINGS, is_block, is_unblock

# Why an event counts neither in an A/B test nor as an outcome for the next ranker.
REASONS = {
    "no_request_id": "It has no request_id. Send the one from the answer that led to it.",
    "unknown_request": "No logged request has this request_id. It may be mistyped, expired or another universe's.",
    "item_not_in_request": "That request did not hold this item.",
    "no_impression": "No impression of that request has been reported. It will count once one is.",
    "not_an_outcome": "Its name means no impression, click, like, completion or conversion.",
}


def receive(account: Account, universe: Universe, user_ids: Sequence[str], events: Sequence[LiveEvent]) -> Summary:
    """`events` lack their person, whom `user_ids` name in the same order."""
    people = directory(universe.identity.path)
    named = dict.fromkeys(user_ids)
    may_look_up = "contacts" in access.rights(account, universe)
    unchecked = set() if may_look_up else {name for name in named if may_be_a_contact(universe, name)}
    own_ids = {name: [as_plain_id(universe, name)] if name in unchecked else ids_of(universe, name) for name in named}

    kept = []
    for name, event in zip(user_ids, events, strict=True):
        main_id, *other_ids = own_ids[name]
        event.person = people.person(main_id)
        if event.person in people.forgotten:
            continue
        kept.append(event)
        # A block is the person's wish, under whichever of their ids they come back.
        if is_block(event.event) or is_unblock(event.event):
            kept += [_for_person(event, people.person(user_id)) for user_id in other_ids]
    if kept:
        logs.write(kept)

    names = {event.event for event in events} - universe.settings.get("event_weights", {}).keys()
    return {
        "received": len(events),
        "unknown_events": sorted(name for name in names if not is_known(name)),
        "unknown_users": [name for name in named if name not in unchecked and people.key(own_ids[name][0]) == NOBODY],
        "unchecked_users": sorted(unchecked),
        # Of all that were sent: a gap in this list would tell that someone was a customer, and has been forgotten.
        "not_counted": _not_counted(universe, events),
    }


def _for_person(event: LiveEvent, person: str) -> LiveEvent:
    twin = copy.copy(event)
    twin.person = person
    twin.request_id = ""
    return twin


def _not_counted(universe: Universe, events: Sequence[LiveEvent]) -> list[Summary]:
    requests = _requests(universe, {event.request_id for event in events} - {""})
    stored = LiveEvent.objects.filter(universe=universe, request_id__in=list(requests), event__in=IMPRESSIONS)
    impressions = set(stored.values_list("request_id", "item_id"))
    impressions |= {(event.request_id, event.item_id) for event in events if event.event in IMPRESSIONS}
    reported = {
        request_id
        for request_id, item_id in impressions
        if request_id in requests and requests[request_id].held(item_id)
    }
    found = []
    for index, event in enumerate(events):
        if reason := _reason(event, requests.get(event.request_id), event.request_id in reported):
            found.append({"index": index, "reason": reason, "detail": REASONS[reason]})
    return found


def _requests(universe: Universe, ids: Collection[str]) -> dict[str, Served]:
    if ids:
        request_log.flush()
    found = Served.objects.filter(universe=universe, request_id__in=ids).only("request_id", "items", "other_items")
    return {request.request_id: request for request in found}


def _reason(event: LiveEvent, request: Served | None, has_impressions: bool) -> str | None:
    if not event.request_id:
        return "no_request_id" if event.event in IMPRESSIONS + CLICKS else None
    if event.event not in MEANINGS:
        return None if is_block(event.event) or is_unblock(event.event) else "not_an_outcome"
    if not request:
        return None if request_log.may_be_on_its_way(event.request_id) else "unknown_request"
    if not request.held(event.item_id):
        return "item_not_in_request"
    return None if has_impressions else "no_impression"

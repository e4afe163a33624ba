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
    """Store the events, and return the API's answer. `user_ids` name each event's user, in the same order."""
    people = directory(universe.identity.path)
    senders = list(dict.fromkeys(user_ids))
    unchecked = _contacts_without_right(account, universe, senders)
    # Each sent id's own ids, the main one first.
    own_ids = {
        user_id: [as_plain_id(universe, user_id)] if user_id in unchecked else ids_of(universe, user_id)
        for user_id in senders
    }
    _store(universe, events, [own_ids[user_id] for user_id in user_ids])

    weighted_names = universe.settings.get("event_weights", {}).keys()
    other_names = {event.event for event in events} - weighted_names
    checked = [user_id for user_id in senders if user_id not in unchecked]
    return {
        "received": len(events),
        "unknown_events": sorted(name for name in other_names if not is_known(name)),
        "unknown_users": [user_id for user_id in checked if people.key(own_ids[user_id][0]) == NOBODY],
        "unchecked_users": sorted(unchecked),
        # Of all that were sent: a gap in this list would tell that someone was a customer, and has been forgotten.
        "not_counted": _not_counted(universe, events),
    }


def _contacts_without_right(account: Account, universe: Universe, user_ids: Sequence[str]) -> set[str]:
    """The ids that may be an e-mail or phone, unless the account may look those up."""
    if "contacts" in access.rights(account, universe):
        return set()
    return {user_id for user_id in user_ids if may_be_a_contact(universe, user_id)}


def _store(universe: Universe, events: Sequence[LiveEvent], own_ids: Sequence[list[str]]) -> None:
    """Store each event under its user's main id, unless they have been forgotten."""
    people = directory(universe.identity.path)
    kept = []
    for event, (main_id, *other_ids) in zip(events, own_ids, strict=True):
        event.person = people.person(main_id)
        if event.person in people.forgotten:
            continue
        kept.append(event)
        # A block is the person's wish, under whichever of their ids they come back.
        if _is_about_a_block(event):
            kept += [_copy_for(event, people.person(user_id)) for user_id in other_ids]
    if kept:
        logs.write(kept)


def _is_about_a_block(event: LiveEvent) -> bool:
    return is_block(event.event) or is_unblock(event.event)


def _copy_for(event: LiveEvent, person: str) -> LiveEvent:
    twin = copy.copy(event)
    twin.person = person
    twin.request_id = ""
    return twin


def _not_counted(universe: Universe, events: Sequence[LiveEvent]) -> list[Summary]:
    requests = _requests(universe, {event.request_id for event in events if event.request_id})
    with_impressions = _ids_with_impressions(universe, requests, events)
    not_counted = []
    for index, event in enumerate(events):
        request = requests.get(event.request_id)
        reason = _reason(event, request, has_impressions=event.request_id in with_impressions)
        if reason:
            not_counted.append({"index": index, "reason": reason, "detail": REASONS[reason]})
    return not_counted


def _ids_with_impressions(universe: Universe, requests: dict[str, Served], events: Sequence[LiveEvent]) -> set[str]:
    """The requests of which one of their own items has been reported as shown, now or earlier."""
    stored = LiveEvent.objects.filter(universe=universe, request_id__in=list(requests), event__in=IMPRESSIONS)
    impressions = set(stored.values_list("request_id", "item_id"))
    impressions |= {(event.request_id, event.item_id) for event in events if event.event in IMPRESSIONS}
    return {
        request_id
        for request_id, item_id in impressions
        if request_id in requests and requests[request_id].held(item_id)
    }


def _requests(universe: Universe, ids: Collection[str]) -> dict[str, Served]:
    if ids:
        request_log.flush()
    found = Served.objects.filter(universe=universe, request_id__in=ids).only("request_id", "items", "other_items")
    return {request.request_id: request for request in found}


def _reason(event: LiveEvent, request: Served | None, has_impressions: bool) -> str | None:
    """The key in REASONS of why the event does not count, or None if there is nothing to warn of."""
    if not event.request_id:
        return "no_request_id" if event.event in IMPRESSIONS + CLICKS else None
    if event.event not in MEANINGS:
        return None if _is_about_a_block(event) else "not_an_outcome"
    if not request:
        return None if request_log.may_be_on_its_way(event.request_id) else "unknown_request"
    if not request.held(event.item_id):
        return "item_not_in_request"
    return None if has_impressions else "no_impression"

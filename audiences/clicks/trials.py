"""What a test between two rankers has shown so far."""

from collections import Counter, defaultdict

import polars as pl

from audiences.clicks.models import Served, Trial
from audiences.serving.models import LiveEvent
from workers.clicks.comparison import compare
from workers.core.manifest import Summary
from workers.universe.meanings import CLICKS, IMPRESSIONS

REQUESTS = pl.Schema({"person": pl.String(), "shown": pl.Int64(), "clicks": pl.Int64()})


def outcome_of(trial: Trial) -> Summary:
    """The saved result of a test that has ended. For a running one it is counted from the logs, which is slow."""
    if trial.ended_at:
        return trial.result
    champion, champion_skipped = _count(trial, trial.champion_id)
    challenger, challenger_skipped = _count(trial, trial.challenger_id)
    not_counted = champion_skipped + challenger_skipped  # Adding counters drops their zeros.
    return {**compare(champion, challenger), "not_counted": dict(not_counted)}


def _count(trial: Trial, ranker_id: int | None) -> tuple[pl.DataFrame, Counter[str]]:
    """A row for each of one side's requests that has impressions, and the events that do not count, by reason.

    An event counts for the person whom its request was for, even if it was reported under another id.
    """
    requests = Served.objects.filter(trial=trial, ranker=ranker_id)
    events = LiveEvent.objects.filter(
        universe=trial.universe_id, request_id__in=requests.values("request_id"), event__in=IMPRESSIONS + CLICKS
    )
    shown: dict[str, set[str]] = defaultdict(set)
    clicked: dict[str, set[str]] = defaultdict(set)
    for request_id, item_id, name in events.values_list("request_id", "item_id", "event").iterator():
        if name in CLICKS:
            clicked[request_id].add(item_id)
        else:
            shown[request_id].add(item_id)
    reported = requests.filter(request_id__in=events.values("request_id"))
    rows = []
    not_counted: Counter[str] = Counter()
    for request in reported.only("request_id", "person", "items", "other_items").iterator():
        impressions = shown[request.request_id]
        clicks = clicked[request.request_id]
        held = set(filter(request.held, impressions | clicks))
        not_counted["item_not_in_request"] += len(impressions - held) + len(clicks - held)
        if impressions & held:
            # What was clicked was shown, reported or not.
            rows.append((request.person, len(held), len(clicks & held)))
        else:
            not_counted["no_impression"] += len(clicks & held)
    return pl.DataFrame(rows, REQUESTS, orient="row"), not_counted

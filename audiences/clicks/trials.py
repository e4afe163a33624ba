"""What a test between two rankers has shown so far."""

from collections import Counter, defaultdict

import polars as pl
from django.db.models import QuerySet

from audiences.clicks.models import Served, Trial
from audiences.serving.models import LiveEvent
from workers.clicks.comparison import compare
from workers.core.manifest import Summary
from workers.universe.meanings import CLICKS, IMPRESSIONS

REQUESTS = pl.Schema({"person": pl.String(), "shown": pl.Int64(), "clicks": pl.Int64()})


def outcome_of(trial: Trial) -> Summary:
    if trial.ended_at:
        return trial.result
    not_counted: Counter[str] = Counter()
    champion, challenger = (
        _count(trial, Served.objects.filter(trial=trial, ranker=ranker), not_counted)
        for ranker in (trial.champion_id, trial.challenger_id)
    )
    return {**compare(champion, challenger), "not_counted": dict(+not_counted)}


def _count(trial: Trial, requests: QuerySet[Served], not_counted: Counter[str]) -> pl.DataFrame:
    """A row for each request. Its events count for whom it was made, whatever they have been called since."""
    events = LiveEvent.objects.filter(
        universe=trial.universe_id, request_id__in=requests.values("request_id"), event__in=IMPRESSIONS + CLICKS
    )
    shown: dict[str, set[str]] = defaultdict(set)
    clicked: dict[str, set[str]] = defaultdict(set)
    for request_id, item_id, name in events.values_list("request_id", "item_id", "event").iterator():
        (clicked if name in CLICKS else shown)[request_id].add(item_id)
    reported = requests.filter(request_id__in=events.values("request_id"))
    rows = []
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
    return pl.DataFrame(rows, REQUESTS, orient="row")

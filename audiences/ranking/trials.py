"""What a test between two rankers has shown so far."""

import polars as pl
from django.db.models import Count, Q

from audiences.models import LiveEvent, Served, Trial
from workers.manifest import Summary
from workers.rankers.comparison import compare


def outcome_of(trial: Trial) -> Summary:
    if trial.ended_at:
        return trial.result
    sides = []
    for ranker in (trial.champion_id, trial.challenger_id):
        requests = Served.objects.filter(trial=trial, ranker=ranker).values("request_id")
        events = LiveEvent.objects.filter(universe=trial.universe_id, request_id__in=requests)
        shown, clicks = (Count("item_id", distinct=True, filter=Q(event=name)) for name in ("impression", "click"))
        rows = events.values_list("person", "request_id").annotate(shown=shown, clicks=clicks).filter(shown__gt=0)
        schema = {"person": pl.String, "request": pl.String, "shown": pl.Int64, "clicks": pl.Int64}
        sides.append(pl.DataFrame(list(rows), schema, orient="row"))
    return compare(*sides)

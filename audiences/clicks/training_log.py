"""Write the live events, and the ranking requests that they refer to, as files for the training set's stage."""

import json
import zlib
from collections import defaultdict
from pathlib import Path
from typing import Any

import polars as pl
from django.db.models import QuerySet

from audiences.clicks.models import Ranker, Served
from audiences.serving.live_events import write_events
from audiences.serving.models import LiveEvent
from audiences.universes.models import Universe
from workers.core.stages import Hashed
from workers.features import live
from workers.features.schema import Schema
from workers.universe.version import digest_of


def write_logs(universe: Universe, folder: Path) -> Hashed:
    """Write the events and the requests to a new folder, and return it with a digest of its content."""
    write_events(universe, folder)
    events = LiveEvent.objects.filter(universe=universe)
    requests = Served.objects.filter(universe=universe, request_id__in=events.values("request_id")).order_by("pk")
    rows = _reported_rows(requests, events)
    pl.DataFrame(rows, live.SERVED, orient="row").write_parquet(folder / "served.parquet")
    digests = [digest_of(file) for file in sorted(folder.iterdir())]
    return Hashed(folder, "".join(digests))


def _reported_rows(requests: QuerySet[Served], events: QuerySet[LiveEvent]) -> list[tuple[Any, ...]]:
    """A row of `live.SERVED` for each item of a request that has an event, with its features if they were logged."""
    rankers = Ranker.objects.filter(pk__in=requests.values("ranker"))
    names_by_ranker = {ranker.pk: json.dumps(Schema.load(ranker.folder.path).dense) for ranker in rankers}
    reported_items = _items_by_request(events.filter(request_id__in=requests.values("request_id")))
    rows = []
    for request in requests.iterator():
        # Once its ranker is deleted, nothing says what a request's features were.
        feature_names = names_by_ranker.get(request.ranker_id) if request.ranker_id else None
        features = _features_by_item(request) if feature_names else {}
        at = request.at.replace(tzinfo=None)
        context = json.dumps(request.context)
        for item_id in sorted(reported_items[request.request_id]):
            if request.held(item_id):
                row = (request.person, item_id, at, request.request_id, context, feature_names, features.get(item_id))
                rows.append(row)
    return rows


def _items_by_request(events: QuerySet[LiveEvent]) -> defaultdict[str, set[str]]:
    items: defaultdict[str, set[str]] = defaultdict(set)
    for request_id, item_id in events.values_list("request_id", "item_id"):
        items[request_id].add(item_id)
    return items


def _features_by_item(request: Served) -> dict[str, bytes]:
    """Each logged item's row of the request's compressed feature matrix, still as bytes."""
    matrix = zlib.decompress(request.features)
    row_bytes = len(matrix) // len(request.items)
    return {item_id: matrix[row * row_bytes : (row + 1) * row_bytes] for row, item_id in enumerate(request.items)}

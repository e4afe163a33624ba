"""The live logs as a training set's stage takes them: the events, and the requests that they report on."""

import json
import zlib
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
    write_events(universe, folder)
    events = LiveEvent.objects.filter(universe=universe)
    served = Served.objects.filter(universe=universe, request_id__in=events.values("request_id")).order_by("pk")
    pl.DataFrame(_items(served, events), live.SERVED, orient="row").write_parquet(folder / "served.parquet")
    return Hashed(folder, "".join(map(digest_of, sorted(folder.iterdir()))))


def _items(requests: QuerySet[Served], events: QuerySet[LiveEvent]) -> list[tuple[Any, ...]]:
    """A row for each item of a request that was reported, with its features if they were logged."""
    names = {
        one.pk: json.dumps(Schema.load(one.folder.path).dense)
        for one in Ranker.objects.filter(pk__in=requests.values("ranker"))
    }
    shown: dict[str, set[str]] = {}
    for request_id, item_id in events.filter(request_id__in=requests.values("request_id")).values_list(
        "request_id", "item_id"
    ):
        shown.setdefault(request_id, set()).add(item_id)
    rows = []
    for served in requests.iterator():
        packed = zlib.decompress(served.features)
        known = names.get(served.ranker_id or 0)
        size = len(packed) // len(served.items)
        logged = {item_id: packed[n * size : (n + 1) * size] for n, item_id in enumerate(served.items) if known}
        for item_id in sorted(filter(served.held, shown.get(served.request_id, ()))):
            about = (
                served.person,
                item_id,
                served.at.replace(tzinfo=None),
                served.request_id,
                json.dumps(served.context),
            )
            rows.append((*about, known, logged.get(item_id)))
    return rows

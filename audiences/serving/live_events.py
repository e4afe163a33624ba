"""Read the live events: one person's for a request, or a universe's for a stage."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import polars as pl
from django.db import connection
from django.db.models import Q
from django.utils import timezone

from audiences.serving.models import LiveEvent
from audiences.universes.models import Universe
from workers.features import live
from workers.features.log import Live
from workers.universe.meanings import BLOCKS, IMPRESSIONS, UNBLOCKS

LATEST_EVENTS = 400
OLDER_EVENTS = 1000


# A block, or the event that lifts one.
IS_BLOCK = Q(event__in=BLOCKS + UNBLOCKS) | Q(event__startswith="block_") | Q(event__startswith="unblock_")


IS_BLOCK_SQL = f"(event IN {BLOCKS + UNBLOCKS} OR substr(event, 1, 6) = 'block_' OR substr(event, 1, 8) = 'unblock_')"


def events_of(universe: Universe, person: str, user: int, before: datetime | None, older_too: bool) -> list[Live]:
    """Their latest, oldest first. `older_too` adds those that still say what not to recommend."""
    rows = _own_events(universe, person, (before or timezone.now() + timedelta(days=1), 0), "true", LATEST_EVENTS)
    if older_too and len(rows) == LATEST_EVENTS:
        oldest = rows[-1][:2]
        for kind in (f"event NOT IN {IMPRESSIONS} AND NOT {IS_BLOCK_SQL}", IS_BLOCK_SQL):
            rows += _own_events(universe, person, oldest, kind, OLDER_EVENTS)
        rows.sort(key=lambda row: row[:2], reverse=True)
    return [
        Live(
            user=user,
            time=milliseconds(at),
            item_id=item_id,
            event=event,
            request_id=request,
            dwell_seconds=dwell,
            context=json.loads(context),
        )
        for at, _, item_id, event, request, dwell, context in reversed(rows)
    ]


def _own_events(universe: Universe, person: str, before: tuple[datetime, int], kind: str, most: int) -> list[Any]:
    """In SQL for speed, as in state.py. `before` is a time and an id, and `kind` is never a caller's text."""
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT at, id, item_id, event, request_id, dwell_seconds, context FROM audiences_liveevent "
            f"WHERE universe_id = %s AND person = %s AND (at, id) < (%s, %s) AND {kind} "
            "ORDER BY at DESC, id DESC LIMIT %s",
            [universe.pk, person, connection.ops.adapt_datetimefield_value(before[0]), before[1], most],
        )
        return [(at.replace(tzinfo=UTC), *rest) for at, *rest in cursor.fetchall()]


def milliseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 10**6) // 1000


def write_events(universe: Universe, folder: Path) -> Path:
    """Into a new folder, as `workers/features/live.py` describes it."""
    events = LiveEvent.objects.filter(universe=universe).order_by("at", "pk")
    rows = (
        (person, item_id, at.replace(tzinfo=None), *rest, json.dumps(context))
        for person, item_id, at, *rest, context in events.values_list(*live.EVENTS).iterator()
    )
    folder.mkdir(exist_ok=True)
    pl.DataFrame(rows, live.EVENTS, orient="row").write_parquet(folder / "events.parquet")
    return folder

"""Live events and served requests: written in batches, kept for a time, and erased with their person."""

import atexit
import copy
import json
import logging
import re
import secrets
import threading
import time
import zlib
from collections import deque
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl
from django.conf import settings
from django.db import connection
from django.db.models import Count, Max, Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from audiences.jobs.attempt import DATABASE_AWAY
from audiences.models import LiveEvent, Ranker, Served, Trial, Universe
from audiences.ranking.contact_ids import standard_spelling
from audiences.ranking.models import Logged
from workers.features import live
from workers.features.log import Live
from workers.features.meanings import BLOCKS, IMPRESSIONS, UNBLOCKS
from workers.features.schema import Schema
from workers.tables.directory import directory

LATEST_EVENTS, OLDER_EVENTS = 400, 1000
FLUSH_SECONDS = 1
# By then, whichever site process answered a request has logged it.
LOGGED_WITHIN_SECONDS = 5
# A block, or the event that lifts one.
IS_BLOCK = Q(event__in=BLOCKS + UNBLOCKS) | Q(event__startswith="block_") | Q(event__startswith="unblock_")
IS_BLOCK_SQL = f"(event IN {BLOCKS + UNBLOCKS} OR substr(event, 1, 6) = 'block_' OR substr(event, 1, 8) = 'unblock_')"
# While the database is away, the oldest give way: serving matters more than its log.
_waiting: deque[Served] = deque(maxlen=5000)
_flushing = threading.Lock()
logger = logging.getLogger(__name__)


def write(rows: Sequence[Logged]) -> None:
    type(rows[0]).objects.bulk_create(rows, batch_size=200)  # type: ignore[attr-defined]
    # Someone may have been forgotten between their request and now.
    for universe in Universe.objects.filter(pk__in={row.universe_id for row in rows}).select_related("identity"):
        erase(universe, directory(universe.identity.path).forgotten & {row.person for row in rows})


def new_request_id() -> str:
    """It starts with the time, which tells a request that is yet to be logged from one that never was."""
    return f"{int(time.time()):08x}{secrets.token_hex(12)}"


def may_be_on_its_way(request_id: str) -> bool:
    is_ours = re.fullmatch("[0-9a-f]{32}", request_id)
    return bool(is_ours) and abs(time.time() - int(request_id[:8], 16)) < LOGGED_WITHIN_SECONDS


def log_served(served: Served) -> None:
    _waiting.append(served)
    _start_flushing()


def flush() -> None:
    """Returns once this process's requests so far are stored, whichever thread stores them."""
    with _flushing:
        _write_waiting()


def _write_waiting() -> None:
    batch = [_waiting.popleft() for _ in range(len(_waiting))]
    if not batch:
        return
    try:
        universes, rankers, trials = (
            set(model.objects.values_list("pk", flat=True)) for model in (Universe, Ranker, Trial)
        )
        if kept := [
            s for s in batch if s.universe_id in universes and s.ranker_id in rankers and s.trial_id in {None, *trials}
        ]:
            write([_packed(served) for served in kept])
    except DATABASE_AWAY:
        _waiting.extendleft(reversed(batch))
        connection.close()


def _packed(served: Served) -> Served:
    packed = copy.copy(served)
    packed.features = zlib.compress(served.features, 1)
    return packed


@cache
def _start_flushing() -> None:
    def keep_flushing() -> None:
        while True:
            time.sleep(FLUSH_SECONDS)
            try:
                flush()
            except Exception:
                logger.exception("A batch of served requests could not be logged")

    threading.Thread(target=keep_flushing, daemon=True).start()
    atexit.register(flush)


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


def erase(universe: Universe, people: Collection[str]) -> None:
    listed = list(people)
    for start in range(0, len(listed), 500):
        for model in (LiveEvent, Served):
            model.objects.filter(universe=universe, person__in=listed[start : start + 500]).delete()


def logged_among(universe: Universe, ids: Sequence[str]) -> list[str]:
    """Those of these ids that either log knows, in the spelling that it knows."""
    ids = list(dict.fromkeys([*ids, *map(standard_spelling, ids)]))
    hashes = list(map(directory(universe.identity.path).person, ids))
    logged: set[str] = set()
    for start in range(0, len(hashes), 500):
        for model in (LiveEvent, Served):
            rows = model.objects.filter(universe=universe, person__in=hashes[start : start + 500])
            logged.update(rows.values_list("person", flat=True).distinct())
    return [user_id for user_id, person in zip(ids, hashes, strict=True) if person in logged]


def expire() -> None:
    """A block is a standing wish, so it stays, and so does what lifts it."""
    old = {"received_at__lt": Now() - timedelta(days=settings.LOG_DAYS)}
    Served.objects.filter(**old).delete()
    LiveEvent.objects.filter(**old).exclude(IS_BLOCK).delete()


def state(universe: Universe) -> list[Any]:
    """It changes whenever the logs do."""
    return [model.objects.filter(universe=universe).aggregate(Max("pk"), Count("pk")) for model in (LiveEvent, Served)]


def hand_over(universe: Universe, folder: Path, with_served: bool = False) -> Path:
    """The logs as files, for a stage."""
    folder.mkdir(exist_ok=True)
    events = LiveEvent.objects.filter(universe=universe).order_by("at", "pk")
    rows = (
        (p, item, at.replace(tzinfo=None), *rest, json.dumps(context))
        for p, item, at, *rest, context in events.values_list(*live.EVENTS).iterator()
    )
    pl.DataFrame(rows, live.EVENTS, orient="row").write_parquet(folder / "events.parquet")
    served = Served.objects.filter(universe=universe, request_id__in=events.values("request_id")).order_by("pk")
    pl.DataFrame(_items(served if with_served else served.none(), events), live.SERVED, orient="row").write_parquet(
        folder / "served.parquet"
    )
    return folder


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
        packed, known = zlib.decompress(served.features), names.get(served.ranker_id or 0)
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

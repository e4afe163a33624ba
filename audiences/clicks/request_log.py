"""The log of served requests. They are written in batches, so that no answer waits for the database."""

import atexit
import copy
import logging
import re
import secrets
import threading
import time
import zlib
from collections import deque
from functools import cache

from django.db import connection

from audiences.clicks.models import Ranker, Served, Trial
from audiences.core.jobs.attempt import DATABASE_AWAY
from audiences.serving import logs
from audiences.universes.models import Universe

FLUSH_SECONDS = 1
# By then, whichever site process answered a request has logged it.
LOGGED_WITHIN_SECONDS = 5
# While the database is away, the oldest give way: serving matters more than its log.
_waiting: deque[Served] = deque(maxlen=5000)
_flushing = threading.Lock()
logger = logging.getLogger(__name__)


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
            logs.write([_packed(served) for served in kept])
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

"""Loads, opt-outs and erasures all rewrite a universe's identity table. Whichever finishes second starts again."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from audiences.jobs.attempt import Attempt
from audiences.models import Export, Folder, Universe

Handler = Callable[[Attempt], None]


class Overtaken(Exception):
    pass


def swap_identity(universe: Universe, identity: Folder, **changes: Any) -> None:
    if not Universe.objects.filter(pk=universe.pk, identity=universe.identity).update(identity=identity, **changes):
        raise Overtaken


def record_earlier_exports(universe: Universe) -> None:
    """Before the details that they were sent with can change."""
    for export in Export.objects.filter(universe=universe, knows_what_it_sent=False):
        export.record_as_it_stands()


def again_if_overtaken(handler: Handler) -> Handler:
    @wraps(handler)
    def run(attempt: Attempt) -> None:
        if attempt.job.universe:
            record_earlier_exports(attempt.job.universe)
        while True:
            try:
                return handler(attempt)
            except Overtaken:
                attempt.log("Another job changed the universe first, so this one starts again")
                attempt.job.refresh_from_db(fields=["universe"])

    return run

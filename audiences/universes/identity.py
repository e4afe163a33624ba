"""Loads, opt-outs and erasures all rewrite a universe's identity table. Whichever finishes second starts again."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from audiences.core.jobs.attempt import Attempt
from audiences.core.jobs.models import Folder
from audiences.universes.models import Universe
from audiences.universes.signals import identity_will_change

Handler = Callable[[Attempt], None]


class Overtaken(Exception):
    """Another job changed the universe after this one read it."""


def swap_identity(universe: Universe, identity: Folder, **changes: Any) -> None:
    """Replace the universe's identity, and apply `changes`, only if it still has the one that was read."""
    if not Universe.objects.filter(pk=universe.pk, identity=universe.identity).update(identity=identity, **changes):
        raise Overtaken


def again_if_overtaken(handler: Handler) -> Handler:
    """Make a job's handler start again from the current identity whenever it raises `Overtaken`."""

    @wraps(handler)
    def run(attempt: Attempt) -> None:
        if attempt.job.universe:
            identity_will_change.send(Universe, universe=attempt.job.universe)
        while True:
            try:
                return handler(attempt)
            except Overtaken:
                attempt.log("Another job changed the universe first, so this one starts again")
                attempt.job.refresh_from_db(fields=["universe"])

    return run

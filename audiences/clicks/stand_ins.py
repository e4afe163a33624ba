"""While a newly chosen model starts, the one that served before it answers.

A promotion may come from a command or from another site process, so each process finds out with its next request.
"""

from collections.abc import Hashable
from typing import NamedTuple

from audiences.clicks.models import Ranker
from audiences.clicks.state import Choice
from audiences.serving import processes
from audiences.serving.processes import ModelProcess, Setup
from audiences.universes.models import Universe
from workers.core.served_models import Answer, Query


class LastServed(NamedTuple):
    process_name: Hashable
    ranker: Ranker | None


# By universe and served model: what last answered the users who had no challenger.
_last_served: dict[tuple[int, Hashable], LastServed] = {}


def who_answers(
    universe: Universe, wanted: ModelProcess[Setup, Query, Answer], choice: Choice
) -> tuple[ModelProcess[Setup, Query, Answer], Choice]:
    """The wanted process and its choice or, while that starts, a stand-in whose answers count in no A/B test."""
    role = (universe.pk, wanted.model)
    last = _last_served.get(role)
    if last and not wanted.is_ready:
        stand_in = processes.ready(last.process_name, universe.policy)
        if stand_in:
            wanted.warm_up()
            return stand_in, Choice(last.ranker)
    if not choice.is_challenger:
        _last_served[role] = LastServed(wanted.name, choice.ranker)
    return wanted, choice

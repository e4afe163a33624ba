"""While a newly chosen model starts, the one that served before it answers.

A promotion may come from a command or from another site process, so each process finds out with its next request.
"""

from collections.abc import Hashable

from audiences.clicks.models import Ranker
from audiences.clicks.state import Choice
from audiences.serving import processes
from audiences.serving.processes import Resident
from audiences.universes.models import Universe

# By universe and kind of model: the name of the process that last served everyone, and its ranker.
_last_served: dict[tuple[int, str], tuple[Hashable, Ranker | None]] = {}


def who_answers(universe: Universe, wanted: Resident, choice: Choice) -> tuple[Resident, Choice]:
    """What a stand-in answers counts in no A/B test."""
    role = (universe.pk, wanted.maker)
    if not wanted.is_ready and role in _last_served:
        name, ranker = _last_served[role]
        if stand_in := processes.ready(name, universe.policy):
            wanted.warm_up()
            return stand_in, Choice(ranker)
    if not choice.is_challenger:
        _last_served[role] = (wanted.name, choice.ranker)
    return wanted, choice

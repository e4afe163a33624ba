"""Write to a live log, and erase people from it."""

from collections.abc import Collection, Sequence

from audiences.serving.models import Logged
from audiences.universes.models import Universe
from workers.universe.directory import directory

# Databases limit how many values one query may hold.
ERASE_BATCH = 500
WRITE_BATCH = 200


def write(rows: Sequence[Logged]) -> None:
    """Store rows, which must all be of one model. Those of forgotten people are erased at once."""
    model = type(rows[0])
    model._default_manager.bulk_create(rows, batch_size=WRITE_BATCH)
    # Someone may have been forgotten between their request and now.
    people = {row.person for row in rows}
    universe_ids = {row.universe_id for row in rows}
    for universe in Universe.objects.filter(pk__in=universe_ids).select_related("identity"):
        forgotten = directory(universe.identity.path).forgotten
        erase(model, universe, forgotten & people)


def erase(model: type[Logged], universe: Universe, people: Collection[str]) -> None:
    listed = list(people)
    for start in range(0, len(listed), ERASE_BATCH):
        batch = listed[start : start + ERASE_BATCH]
        model._default_manager.filter(universe=universe, person__in=batch).delete()

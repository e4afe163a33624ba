"""Write to a live log, and erase people from it."""

from collections.abc import Collection, Sequence

from audiences.serving.models import Logged
from audiences.universes.models import Universe
from workers.universe.directory import directory

# Databases limit how many values one query may hold.
BATCH = 500


def write(rows: Sequence[Logged]) -> None:
    """All of one model."""
    model = type(rows[0])
    model._default_manager.bulk_create(rows, batch_size=200)
    # Someone may have been forgotten between their request and now.
    people = {row.person for row in rows}
    for universe in Universe.objects.filter(pk__in={row.universe_id for row in rows}).select_related("identity"):
        erase(model, universe, directory(universe.identity.path).forgotten & people)


def erase(model: type[Logged], universe: Universe, people: Collection[str]) -> None:
    listed = list(people)
    for start in range(0, len(listed), BATCH):
        model._default_manager.filter(universe=universe, person__in=listed[start : start + BATCH]).delete()

"""An export's picks. A job of `audiences/recommendations` chooses them, and each download checks that they hold."""

import polars as pl
from django.db.models import Q, QuerySet

from audiences.core.jobs.models import Folder
from audiences.serving.live_events import IS_BLOCK
from audiences.serving.models import LiveEvent
from audiences.universes.models import Universe
from workers.exports.members import persons_of
from workers.exports.picks import PICKS
from workers.seeds.item_exclusions import HAS_OR_BLOCKS
from workers.universe.identity import Identity


def _recommender_folder(universe: Universe) -> int | None:
    # By the relation's name, since the recommender's package stands above this one.
    return Universe.objects.filter(pk=universe.pk).values_list("recommender__folder", flat=True).first()


def has_recommender(universe: Universe) -> bool:
    return _recommender_folder(universe) is not None


def basis_of(universe: Universe) -> str:
    """What picks depend on: the data, what is sensitive and the recommender. When it changes, they are out of date."""
    return f"{universe.latest_version.folder_id} {universe.policy.digest()} {_recommender_folder(universe)}"


def last_live_event(universe: Universe) -> int:
    return LiveEvent.objects.filter(universe=universe).order_by("pk").values_list("pk", flat=True).last() or 0


def standing_picks(picked: Folder, universe: Universe) -> pl.DataFrame:
    """The stored picks, less those that live events have overtaken.

    A product that was bought since goes. A block may cover a whole category, so it takes all of that person's picks.
    """
    picks = pl.read_parquet(picked.path / PICKS)
    later = LiveEvent.objects.filter(universe=universe, pk__gt=picked.summary["last_event"])
    later = later.filter(Q(event__in=HAS_OR_BLOCKS) | IS_BLOCK)
    if not later.exists():
        return picks
    known = Identity.read(universe.identity.path)
    persons = known.people.select("person", hash=known.hashes(known.people["user_id"]).bin.encode("hex"))

    def with_persons(events: QuerySet[LiveEvent]) -> pl.DataFrame:
        rows = list(events.values_list("person", "item_id"))
        return pl.DataFrame(rows, {"hash": pl.String, "item_id": pl.String}, orient="row").join(persons, on="hash")

    picks = picks.with_columns(persons_of(picks, universe.identity.path))
    picks = picks.join(with_persons(later), on=["person", "item_id"], how="anti", maintain_order="left")
    picks = picks.join(with_persons(later.filter(IS_BLOCK)), on="person", how="anti", maintain_order="left")
    return picks.drop("person")

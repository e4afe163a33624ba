"""Keeps a copy of a deleted seed for each audience that needs it, so that the audience refreshes as before."""

from audiences.core.jobs.models import Folder
from audiences.expansions.models import Audience
from audiences.seeds.models import Seed
from workers.core.errors import BadInput
from workers.exports import members


def keep_copy_of(audience: Audience, seed: Seed) -> None:
    """Copy a seed that the audience was made from, or leaves out."""
    audience.seed_copies.create(
        is_excluded=seed.pk in audience.excluded_seed_ids,
        folder_id=seed.folder_id,
        rule=seed.rule,
        corrected_at=seed.corrected_at,
    )


def save_with_seeds(audience: Audience, seeds: list[Seed]) -> None:
    """Save a new audience, with a copy of each of its seeds that was deleted while it was being ranked."""
    audience.save()
    for seed in seeds:
        if not Seed.objects.filter(pk=seed.pk).exists():
            keep_copy_of(audience, seed)


def excluded_seeds(audience: Audience) -> list[Seed]:
    """All the seeds that the audience's next ranking must leave out, with copies in place of deleted ones."""
    seeds = audience.known_excluded_seeds()
    missing = len(audience.excluded_seed_ids) - len(seeds)
    if missing <= 0:
        return seeds
    _recover_excluded_seeds(audience, missing)
    return audience.known_excluded_seeds()


def _recover_excluded_seeds(audience: Audience, count: int) -> None:
    """Stand in for seeds that were deleted without a copy, with everyone whom the current ranking left out.

    The stand-ins are saved, since a later ranking also leaves out whoever the other seeds' rules picked that day.
    """
    if not audience.pk or not (audience.folder.path / members.EXCLUDED).exists():
        raise BadInput("A seed that this audience must leave out has been deleted. Make the audience again.")
    left_out = members.read_keys([audience.folder.path / members.EXCLUDED]).unique()
    folder = Folder.of_tables({"people.parquet": left_out})
    for _ in range(count):
        audience.seed_copies.create(is_excluded=True, folder=folder)

"""Who was forgotten and who refused, as keyed hashes, kept in each backup so that restoring it cannot undo either."""

import hashlib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

import polars as pl
from django.dispatch import receiver

from audiences.core import storage
from audiences.universes.models import Universe
from audiences.universes.signals import refusals_loaded
from audiences.upkeep.backups.models import Backup
from workers.universe.absent import Absent
from workers.universe.identity import FORGOTTEN, Identity, read_identity, read_secret

LEDGER = "forgotten"
REFUSALS = "-refusals"


def ledger_of(backup: Path, identity: Path, suffix: str = "") -> Path:
    """The path of a universe's ledger in a backup.

    It is named by a hash of the secret in the universe's `identity` folder, since a universe can be renamed.
    With no suffix it lists who was forgotten, and with `REFUSALS` who refused.
    """
    return backup / LEDGER / f"{hashlib.sha256(read_secret(identity).encode()).hexdigest()[:32]}{suffix}.parquet"


def read_marks(files: Iterable[Path]) -> pl.DataFrame:
    """The distinct marks, or keyed hashes of forgotten people, in those of the files that exist."""
    found = [pl.read_parquet(file, glob=False) for file in files if file.exists()]
    return pl.concat([pl.DataFrame(schema={"mark": pl.Binary}), *found]).unique().sort("mark")


def read_refusals(backups: Iterable[Path], identity: Path) -> list[Absent]:
    """A universe's refusals from each backup that has them, oldest first."""
    files = filter(Path.exists, (ledger_of(backup, identity, REFUSALS) for backup in backups))
    return [Absent.read(file) for file in sorted(files, key=lambda file: file.stat().st_mtime_ns)]


def write_ledger(backup: Path, universes: Iterable[Universe]) -> None:
    """Bring a backup's lists of who was forgotten and who refused up to date."""
    (backup / LEDGER).mkdir(exist_ok=True)
    for universe in universes:
        identity = universe.identity.path
        file = ledger_of(backup, identity)
        # It holds the key of the identity table that the ledger was last written from.
        last_written = file.with_suffix(".told")
        if last_written.exists() and last_written.read_text() == universe.identity.key:
            continue
        # Each list is written under another name and then renamed, so that nobody reads half a file.
        draft = file.with_name(storage.new_key())
        read_marks([file, identity / FORGOTTEN]).write_parquet(draft)
        draft.replace(file)
        _refusers(identity).write(draft)
        draft.replace(ledger_of(backup, identity, REFUSALS))
        last_written.write_text(universe.identity.key)


@lru_cache(maxsize=2)
def _refusers(identity: Path) -> Absent:
    return Absent.of_all_refusers(Identity.read(identity), read_identity(identity))


@receiver(refusals_loaded)
def tell_backups(**signal: Any) -> list[str]:
    """Update every backup's ledger, and return the paths that this machine cannot write to.

    Every machine tries, so one that can reach a backup will update it.
    """
    missed = []
    for backup in Backup.objects.all():
        try:
            write_ledger(Path(backup.path), Universe.objects.select_related("identity"))
        except OSError:
            missed.append(backup.path)
    return missed

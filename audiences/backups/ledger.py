"""The keyed hashes of everyone forgotten, kept in each backup so that restoring it cannot bring them back."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from audiences import storage
from audiences.models import Backup, Universe

LEDGER = "forgotten"


def ledger_name(identity: Path) -> str:
    """By the universe's secret, since its name can change."""
    return f"{hashlib.sha256((identity / 'secret').read_bytes()).hexdigest()[:32]}.parquet"


def read_marks(files: Iterable[Path]) -> pl.DataFrame:
    found = [pl.read_parquet(file, glob=False) for file in files if file.exists()]
    return pl.concat([pl.DataFrame(schema={"mark": pl.Binary}), *found]).unique().sort("mark")


def write_ledger(backup: Path, universes: Iterable[Universe]) -> None:
    (backup / LEDGER).mkdir(exist_ok=True)
    for identity in (universe.identity.path for universe in universes):
        file = backup / LEDGER / ledger_name(identity)
        if (marks := read_marks([file, identity / "forgotten.parquet"])).height > read_marks([file]).height:
            marks.write_parquet(draft := file.with_name(storage.new_key()))
            draft.replace(file)


def tell_backups() -> list[str]:
    """Returns those that this machine cannot write to. Every machine tries, so one that can will."""
    missed = []
    for backup in Backup.objects.all():
        try:
            write_ledger(Path(backup.path), Universe.objects.select_related("identity"))
        except OSError:
            missed.append(backup.path)
    return missed

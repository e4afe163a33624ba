"""Write everything to a folder, while the site goes on."""

import shutil
from pathlib import Path

from django.db import connection, transaction

from audiences.core import storage
from audiences.core.audit import audit
from audiences.core.jobs.models import Folder, Job
from audiences.core.jobs.tidy import unused_folders
from audiences.universes.models import Universe
from audiences.upkeep.backups.ledger import write_ledger
from audiences.upkeep.backups.models import Backup
from audiences.upkeep.backups.records import copy_records, records_file
from workers.core.errors import BadInput
from workers.core.manifest import Summary, write_manifest

RECORDS = "records.sqlite3"
FILES = "files"


def back_up(folder: Path) -> Summary:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} is there already. Name a new folder for each backup.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o700)
        # Recorded first, so that its ledger gains anyone who is forgotten while it is written.
        Backup.objects.get_or_create(path=str(folder))
        summary = _write(folder)
    except BaseException as error:
        shutil.rmtree(folder, ignore_errors=True)
        Backup.objects.filter(path=str(folder)).delete()
        if isinstance(error, FileNotFoundError):
            raise BadInput("A stored file is missing, perhaps since someone was just forgotten. Try again.") from None
        if isinstance(error, OSError):
            raise BadInput(f"Cannot write {folder}: {error.strerror}.") from None
        raise
    audit(None, "backed up", str(folder), None)
    return summary


def _copy_snapshot(target: str) -> None:
    """Copy the records as they are at one moment, however long that takes, without stopping the site."""
    connection.ensure_connection()
    # SQLite would otherwise take the write lock only to read.
    mode = getattr(connection, "transaction_mode", None)
    connection.transaction_mode = None  # type: ignore[attr-defined]
    with transaction.atomic(), transaction.atomic(target):
        if connection.vendor == "postgresql":
            connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        copy_records("default", target)
    connection.transaction_mode = mode  # type: ignore[attr-defined]


def _write(folder: Path) -> Summary:
    with records_file(folder / RECORDS) as copy:
        _copy_snapshot(copy)
        Job.objects.using(copy).exclude(parent=None).delete()
        unused_folders().using(copy).delete()
        keys = list(Folder.objects.using(copy).values_list("key", flat=True))
        Backup.objects.using(copy).bulk_create(Backup.objects.all())
        summary = {"universes": Universe.objects.using(copy).count(), "folders": len(keys)}
    for key in keys:
        (folder / FILES / key).mkdir(parents=True)
        storage.copy_out(key, folder / FILES / key)
    if set(keys) - set(Folder.objects.values_list("key", flat=True)):
        raise FileNotFoundError  # It may have been half deleted as it was copied.
    write_ledger(folder, Universe.objects.all())
    files = [path for path in (folder / FILES).rglob("*") if path.is_file()]
    summary |= {"files": len(files), "bytes": sum(path.stat().st_size for path in files)}
    write_manifest(folder, summary)
    return summary

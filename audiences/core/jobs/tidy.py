"""Delete the stored folders and scratch files that nothing needs any more."""

import re
import shutil
import time
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Now

from audiences.core import storage
from audiences.core.jobs.models import Folder, Job, PendingFolder
from workers.core.scratch import abandoned

KEEP_CACHED = timedelta(days=3)


def tidy_this_machine() -> None:
    for path in abandoned(settings.SCRATCH.parent):
        _clear_away(path)
    cached = list(settings.CACHE.glob("*"))
    # In this order: a folder is a stray until its row exists.
    known = {*PendingFolder.objects.filter(due_at__gt=Now()).values_list("key", flat=True)} if cached else set()
    known.update(Folder.objects.values_list("key", flat=True) if cached else ())
    for path in filter(lambda path: path.exists(), cached):
        if path.stem not in known or path.stat().st_mtime < time.time() - KEEP_CACHED.total_seconds():
            # Renamed first, so that nobody finds half a folder.
            shutil.rmtree(path.rename(path.with_name(storage.new_key()))) if path.is_dir() else path.unlink()


def _clear_away(scratch: Path) -> None:
    """What a killed process has left. A worker's job is sent again by the sweep, but a command's is over."""
    if name := re.fullmatch(r"job-(\d+)-(\d+)", scratch.name):
        command = Job.objects.filter(pk=name[1], attempt=name[2], foreground=True, status=Job.Status.RUNNING)
        command.update(status=Job.Status.ERRORED, ended_at=Now(), error=Job.COMMAND_STOPPED)
        PendingFolder.objects.filter(key__in=[path.stem for path in scratch.glob("*.stray")]).update(due_at=Now())
    if scratch.is_dir():
        shutil.rmtree(scratch, ignore_errors=True)
    else:
        scratch.unlink(missing_ok=True)


def delete_folders(unwanted: QuerySet[Folder]) -> None:
    for folder in list(unwanted):
        with transaction.atomic():
            # Locked and asked again, since a job may have taken it up in the meantime.
            Folder.objects.filter(pk=folder.pk).update(key=F("key"))
            if unwanted.filter(pk=folder.pk).delete()[0]:
                PendingFolder.objects.update_or_create({"due_at": Now()}, key=folder.key)
    for stray in list(PendingFolder.objects.filter(due_at__lte=Now())):
        if not Folder.objects.filter(key=stray.key).exists():
            storage.delete(stray.key)
        stray.delete()


def unused_folders() -> QuerySet[Folder]:
    """Those that no record points at, and no job is working with."""
    unreferenced = {f"{relation.name}__isnull": True for relation in Folder._meta.related_objects}
    return Folder.objects.filter(**unreferenced).exclude(used_by__status__in=Job.ACTIVE)

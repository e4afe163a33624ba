"""Delete what nothing needs any more."""

import re
import shutil
import time
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Now

from audiences import storage
from audiences.models import Delivery, Folder, Job, Seed, Stray, Universe, UnmatchedRows, Version, Worker
from workers.scratch import abandoned

# Long enough for a reader to finish, and for a cancelled build to be retried from its stages.
GRACE = timedelta(hours=1)
KEEP_UNFINISHED_UPLOADS = timedelta(days=1)
# For correcting how a seed or a load was read, and downloading unmatched rows.
KEEP_FILES_READ = timedelta(days=7)
KEEP_BUILDS, KEEP_VERSIONS, KEEP_VERSIONS_FOR = 2, 3, timedelta(days=7)
# The hashes that were sent of forgotten people wait this long for a removal file, grace included.
KEEP_FORGOTTEN_HASHES = timedelta(days=30) - 2 * GRACE
KEEP_CACHED = timedelta(days=3)


def tidy() -> None:
    Job.uploads.through.objects.filter(job__ended_at__lt=Now() - KEEP_UNFINISHED_UPLOADS).delete()
    unanswered = Job.objects.filter(status=Job.Status.WAITING, ended_at__lt=Now() - KEEP_UNFINISHED_UPLOADS)
    unanswered.update(status=Job.Status.CANCELLED, question={})
    Seed.objects.filter(created_at__lt=Now() - KEEP_FILES_READ).exclude(upload=None).update(upload=None, unmatched=None)
    UnmatchedRows.objects.filter(created_at__lt=Now() - KEEP_FILES_READ).delete()
    Version.objects.filter(created_at__lt=Now() - KEEP_FILES_READ).exclude(upload=None).update(upload=None)
    Delivery.objects.filter(is_forgotten=True, created_at__lt=Now() - KEEP_FORGOTTEN_HASHES).delete()
    Worker.objects.filter(seen_at__lt=Now() - GRACE).delete()
    for universe in Universe.objects.exclude(jobs__status__in=Job.ACTIVE):
        _drop_old_builds(universe)
    unused_folders().filter(unused_since=None).update(unused_since=Now())
    delete_folders(unused_folders().filter(unused_since__lt=Now() - GRACE))
    tidy_this_machine()


def _drop_old_builds(universe: Universe) -> None:
    """An audience has its own ranking, and a refresh takes the build that serves, so neither needs an old one."""
    builds = universe.builds()
    newest = list(builds.order_by("-pk").values_list("pk", flat=True)[:KEEP_BUILDS])
    if newest:
        builds.filter(pk__lt=min(newest)).exclude(pk__in=Universe.objects.exclude(build=None).values("build")).delete()
    old = universe.versions.filter(number__lte=universe.latest_version.number - KEEP_VERSIONS, builds=None)
    old.filter(created_at__lt=Now() - KEEP_VERSIONS_FOR).delete()


def tidy_this_machine() -> None:
    for path in abandoned(settings.SCRATCH.parent):
        _clear_away(path)
    cached = list(settings.CACHE.glob("*"))
    # In this order: a folder is a stray until its row exists.
    known = {*Stray.objects.filter(due_at__gt=Now()).values_list("key", flat=True)} if cached else set()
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
        Stray.objects.filter(key__in=[path.stem for path in scratch.glob("*.stray")]).update(due_at=Now())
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
                Stray.objects.update_or_create({"due_at": Now()}, key=folder.key)
    for stray in list(Stray.objects.filter(due_at__lte=Now())):
        if not Folder.objects.filter(key=stray.key).exists():
            storage.delete(stray.key)
        stray.delete()


def unused_folders() -> QuerySet[Folder]:
    """Those that no record points at, and no job is working with."""
    unreferenced = {f"{relation.name}__isnull": True for relation in Folder._meta.related_objects}
    return Folder.objects.filter(**unreferenced).exclude(used_by__status__in=Job.ACTIVE)

"""Delete files that nothing needs any more."""

import shutil
from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.db.models.functions import Now

from audiences import storage
from audiences.models import Folder, Job, Seed, Worker

# Long enough for a reader to finish, and for a cancelled build to be retried from its stages.
GRACE = timedelta(hours=1)
KEEP_UNFINISHED_UPLOADS = timedelta(days=1)
# For correcting a seed's columns and downloading its unmatched rows.
KEEP_SEED_FILES = timedelta(days=7)


def tidy() -> None:
    Job.uploads.through.objects.filter(job__ended_at__lt=Now() - KEEP_UNFINISHED_UPLOADS).delete()
    unanswered = Job.objects.filter(status=Job.Status.WAITING, ended_at__lt=Now() - KEEP_UNFINISHED_UPLOADS)
    unanswered.update(status=Job.Status.CANCELLED, question={})
    Seed.objects.filter(created_at__lt=Now() - KEEP_SEED_FILES).exclude(upload=None).update(upload=None, unmatched=None)
    Worker.objects.filter(seen_at__lt=Now() - GRACE).delete()
    unused_folders().filter(unused_since=None).update(unused_since=Now())
    delete_folders(unused_folders().filter(unused_since__lt=Now() - GRACE))
    for scratch in settings.SCRATCH.glob("job-*"):
        _, job, attempt = scratch.name.split("-")
        if not Job.objects.filter(pk=job, attempt=attempt, status=Job.Status.RUNNING).exists():
            shutil.rmtree(scratch, ignore_errors=True)


def delete_folders(unwanted: QuerySet[Folder]) -> None:
    for folder in list(unwanted):
        # Asked again, since a job may have taken it up in the meantime.
        if unwanted.filter(pk=folder.pk).delete()[0]:
            storage.delete(folder.key)


def unused_folders() -> QuerySet[Folder]:
    """Those that no record points at, and no job is working with."""
    unreferenced = {f"{relation.name}__isnull": True for relation in Folder._meta.related_objects}
    return Folder.objects.filter(**unreferenced).exclude(used_by__status__in=Job.ACTIVE)

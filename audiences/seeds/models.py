"""A seed, and the rows of an uploaded list that matched nobody."""

from datetime import datetime

import polars as pl
from django.db import models
from django.urls import reverse
from django.utils import timezone

from audiences.core.jobs.models import Folder, Job
from audiences.universes.models import TeamWork


class Seed(TeamWork):
    """Its folder holds the people's keys; the folder's summary says how the file matched."""

    # The `rule` and its `answers`, where one picked these people, so that a refresh can run it again.
    rule = models.JSONField(default=dict, blank=True)
    # These two hold people's details as the file had them, and are deleted after a while.
    upload = models.ForeignKey(Folder, models.PROTECT, null=True, blank=True, related_name="upload_of")
    unmatched = models.ForeignKey(Folder, models.PROTECT, null=True, blank=True, related_name="unmatched_of")
    # When a correction of its columns, or a new run of its rule, last changed who is in it.
    corrected_at = models.DateTimeField(null=True, blank=True)

    def corrected_since(self, moment: datetime) -> bool:
        return self.corrected_at is not None and self.corrected_at > moment

    def replace_people(self, people: Folder) -> None:
        """Give the seed a new folder. If its people differ, whatever was made from the seed becomes stale."""
        if not _members(people).equals(_members(self.folder)):
            self.corrected_at = timezone.now()
        self.folder = people
        Seed.objects.filter(pk=self.pk).update(folder=people, corrected_at=self.corrected_at)


def _members(people: Folder) -> pl.DataFrame:
    """A seed's keys in order, with their values and dates, which a ranking uses too."""
    return pl.read_parquet(people.path / "people.parquet").sort("key")


class UnmatchedRows(models.Model):
    """The rows of a job's list that named nobody. They hold people's details, and are deleted after a while."""

    TITLES = {"exclude": "exclusion list", "unlike": "“unlike” list", "people": "opt-out list", "users": "list"}

    job = models.ForeignKey(Job, models.CASCADE, related_name="unmatched_rows")
    # Which of the job's files they are from.
    role = models.CharField(max_length=20)
    folder = models.ForeignKey(Folder, models.PROTECT)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ("pk",)
        constraints = (models.UniqueConstraint(fields=("job", "role"), name="one_unmatched_rows_per_list"),)

    def __str__(self) -> str:
        return self.TITLES.get(self.role, self.role)

    def get_absolute_url(self) -> str:
        return reverse("unmatched-of-job", args=[self.job_id, self.role])

from django.db import models
from django.utils import timezone

from audiences.universes.models import Universe


class Logged(models.Model):
    """A row of a live log. It belongs to one person, so that forgetting them can erase it."""

    universe = models.ForeignKey(Universe, models.CASCADE, db_index=False)
    # A keyed hash of the user's id, which a newcomer has too.
    person = models.CharField(max_length=64)
    at = models.DateTimeField()
    request_id = models.CharField(max_length=64, blank=True, db_index=True)
    context = models.JSONField(default=dict)
    received_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        abstract = True
        indexes = (models.Index(fields=("universe", "person", "at"), name="%(class)s_by_person"),)


class LiveEvent(Logged):
    item_id = models.CharField(max_length=200)
    event = models.CharField(max_length=60)
    dwell_seconds = models.FloatField(null=True, blank=True)

    def __str__(self) -> str:
        return f"{self.event} of {self.item_id}"

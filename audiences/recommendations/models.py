from django.db import models
from django.urls import reverse
from django.utils import timezone

from audiences.core.jobs.models import Folder
from audiences.universes.models import Universe


class Recommender(models.Model):
    """A universe's trained recommender. There is at most one, replaced only once the next has finished training."""

    universe = models.OneToOneField(Universe, models.CASCADE)
    folder = models.ForeignKey(Folder, models.PROTECT, related_name="recommenders")
    # The fields of `PrepareForm`.
    options = models.JSONField(default=dict)
    version_number = models.PositiveIntegerField()
    trained_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Recommendations in {self.universe}"

    def get_absolute_url(self) -> str:
        return reverse("recommendations", args=[self.universe_id])

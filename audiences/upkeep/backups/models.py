from django.db import models
from django.utils import timezone


class Backup(models.Model):
    """Where a backup was written, so that its list of forgotten people can be kept up to date."""

    path = models.TextField(unique=True)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.path

from django.db import models
from django.utils import timezone


class Backup(models.Model):
    """Where one was written, so that it can be told who has been forgotten since."""

    path = models.TextField(unique=True)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.path

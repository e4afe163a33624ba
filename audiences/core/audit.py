"""The audit log."""

from typing import Any

from django.db import models
from django.utils import timezone


class AuditEntry(models.Model):
    """Who did what. Names are copied, so that an entry outlasts what it speaks of."""

    at = models.DateTimeField(default=timezone.now)
    who = models.CharField(max_length=150)
    action = models.CharField(max_length=20)
    what = models.TextField()
    universe = models.CharField(max_length=80, blank=True)

    class Meta:
        ordering = ("-pk",)

    def __str__(self) -> str:
        return f"{self.who} {self.action} {self.what}"


def audit(account: Any, action: str, what: str, universe: Any) -> None:
    """Add an entry to the audit log. With no account, it is attributed to "a command"."""
    AuditEntry.objects.create(who=str(account or "a command"), action=action, what=what, universe=str(universe or ""))

"""API tokens."""

import hashlib
import secrets

from django.conf import settings
from django.db import models
from django.utils import timezone

from audiences.core.accounts.models import Account


class Token(models.Model):
    """A secret that acts as its account. Only its hash is stored, and a fast hash is enough for a random secret."""

    account = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=80, help_text="What will use it.")
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ("-pk",)

    def __str__(self) -> str:
        return self.name


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def issue_token(account: Account, name: str) -> str:
    """Create a token and return its secret, which cannot be read again."""
    secret = f"lk_{secrets.token_urlsafe(32)}"
    Token.objects.create(account=account, name=name, digest=digest_of(secret))
    return secret

"""Invitations: the only way to an account other than an admin making it."""

import secrets
from datetime import timedelta

from django.db import models, transaction
from django.utils import timezone

from audiences.core.accounts.auditing import acting_as
from audiences.core.accounts.models import Account, Team, accounts_at, same_address
from audiences.core.accounts.tokens import digest_of
from audiences.core.audit import audit
from workers.core.errors import BadInput

LIFETIME = timedelta(days=7)


class Invitation(models.Model):
    """Only the hash of its secret is stored. Using or revoking it deletes it, and the audit log tells which."""

    email = models.EmailField(blank=True)
    team = models.ForeignKey(Team, models.CASCADE, null=True, blank=True, related_name="invitations")
    is_superuser = models.BooleanField(default=False)
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    class Meta:
        ordering = ("-pk",)

    def __str__(self) -> str:
        role = "as an admin" if self.is_superuser else f"to the team {self.team}"
        return f"invitation {self.pk} {role}"

    @property
    def has_expired(self) -> bool:
        return self.expires_at <= timezone.now()

    @transaction.atomic
    def issue(self, by: Account) -> str:
        """Save it in place of any other to its address, and return its secret, which cannot be read again."""
        for earlier in invitations_to(self.email):
            earlier.revoke(by)
        secret = secrets.token_urlsafe(32)
        self.digest = digest_of(secret)
        self.expires_at = timezone.now() + LIFETIME
        self.save()
        audit(by, "created", f"{self}, for {self.email or 'whoever has the link'}", None)
        return secret

    @transaction.atomic
    def revoke(self, by: Account) -> None:
        audit(by, "revoked", str(self), None)
        self.delete()

    @transaction.atomic
    def accept(self, account: Account) -> None:
        """Save a new account with what the invitation gives."""
        # Of two requests at once, only one deletes the row.
        claimed, _ = open_invitations().filter(pk=self.pk).delete()
        if not claimed:
            raise BadInput("This invitation no longer works. Ask an admin for a new one.")
        account.email = self.email or account.email
        if accounts_at(account.email):
            raise BadInput("There is an account with this e-mail address already. Sign in with it, or ask an admin.")
        account.team = self.team
        account.is_superuser = self.is_superuser
        audit(account, "accepted", str(self), None)
        with acting_as(lambda: account):
            account.save()


def open_invitations() -> models.QuerySet[Invitation]:
    return Invitation.objects.filter(expires_at__gt=timezone.now())


def invitation_with(secret: str) -> Invitation | None:
    return open_invitations().filter(digest=digest_of(secret)).first()


def invitations_to(address: str) -> list[Invitation]:
    candidates = Invitation.objects.filter(email__iexact=address)
    return [invitation for invitation in candidates if same_address(invitation.email, address)]

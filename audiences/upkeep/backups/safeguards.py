"""What a restore must not undo: changed credentials, revoked tokens, marks of sensitive data, and the audit log."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from allauth.socialaccount.models import SocialAccount
from django.db.models import Max

from audiences.core.accounts.models import Account
from audiences.core.accounts.tokens import Token
from audiences.core.audit import AuditEntry
from audiences.universes.models import Universe
from workers.universe.identity import read_secret
from workers.universe.sensitive.policy import Policy


@dataclass(frozen=True)
class Safeguards:
    # By when each was made, which tells it from another installation's account of that name.
    accounts: dict[datetime, Account]
    tokens: list[str]
    # By each universe's secret.
    policies: dict[str, Policy]
    audit_log: list[AuditEntry]

    @classmethod
    def current(cls) -> "Safeguards":
        policies = {}
        for universe in Universe.objects.all():
            with suppress(FileNotFoundError):
                policies[read_secret(universe.identity.path)] = universe.policy
        # Fetched now, while the rows are still there.
        accounts = Account.objects.prefetch_related("authenticator_set", "socialaccount_set")
        return cls(
            accounts={account.date_joined: account for account in accounts},
            tokens=list(Token.objects.values_list("digest", flat=True)),
            policies=policies,
            audit_log=list(AuditEntry.objects.order_by("pk")),
        )

    def apply(self) -> None:
        """Apply them to the records that have just been restored."""
        self._extend_audit_log()
        self._keep_credentials()
        for universe in Universe.objects.all():
            self._keep_marks(universe)

    def _extend_audit_log(self) -> None:
        last = AuditEntry.objects.aggregate(last=Max("at"))["last"]
        later = [entry for entry in self.audit_log if not last or entry.at > last]
        for entry in later:
            entry.pk = None
        AuditEntry.objects.bulk_create(later, batch_size=2000)

    def _keep_credentials(self) -> None:
        """Keep today's ways to sign in, disabled accounts and revoked tokens, since the old ones may have leaked."""
        restored = Account.objects.filter(date_joined__in=list(self.accounts))
        if not restored.exists():
            return
        for account in restored:
            now = self.accounts[account.date_joined]
            is_active = account.is_active and now.is_active
            Account.objects.filter(pk=account.pk).update(password=now.password, email=now.email, is_active=is_active)
            _keep_second_factor(account, now)
            _keep_identities(account, now)
        Token.objects.exclude(digest__in=self.tokens).delete()

    def _keep_marks(self, universe: Universe) -> None:
        later = self.policies.get(read_secret(universe.identity.path), Policy())
        policy = universe.policy
        for mark in later.sensitive_marks:
            if mark["sensitive"]:
                policy = policy.with_mark(mark["kind"], mark["name"], sensitive=True)
        if policy != universe.policy:
            universe.settings["sensitive_marks"] = policy.sensitive_marks
            universe.save(update_fields=["settings"])


def _keep_second_factor(restored: Account, now: Account) -> None:
    """An account with none today gets the backup's, so that a restore never takes one away."""
    if now.has_two_factor:
        restored.authenticator_set.all().delete()
        for factor in now.authenticator_set.all():
            restored.authenticator_set.create(type=factor.type, data=factor.data, created_at=factor.created_at)


def _keep_identities(restored: Account, now: Account) -> None:
    restored.socialaccount_set.all().delete()
    for identity in now.socialaccount_set.all():
        # In the backup it may be linked to another account.
        link = {"user": restored, "extra_data": identity.extra_data}
        SocialAccount.objects.update_or_create(link, provider=identity.provider, uid=identity.uid)

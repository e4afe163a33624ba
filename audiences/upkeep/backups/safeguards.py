"""What a restore must not undo: changed passwords, revoked tokens, marks of sensitive data, and the audit log."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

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
        return cls(
            accounts={account.date_joined: account for account in Account.objects.all()},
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
        """Keep today's passwords, disabled accounts and revoked tokens, since the old ones may have leaked."""
        restored = Account.objects.filter(date_joined__in=list(self.accounts))
        if not restored.exists():
            return
        for account in restored:
            now = self.accounts[account.date_joined]
            is_active = account.is_active and now.is_active
            Account.objects.filter(pk=account.pk).update(password=now.password, is_active=is_active)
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

"""Changes to accounts, teams, rights and tokens, written to the audit log.

By signals, so that pages, the API, Django admin and Django's own commands are all covered.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.db.models.signals import post_save, pre_delete, pre_save
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse

from audiences.core.accounts.models import Account, Grant, Team
from audiences.core.accounts.tokens import Token
from audiences.core.audit import audit

# The fields whose changes are logged, and what the log calls each.
ACCOUNT_FIELDS = {"username": "name", "team": "team", "is_superuser": "admin", "is_active": "may sign in"}
TEAM_FIELDS = {"name": "name", "can_add_universes": "may add universes"}
View = Callable[[HttpRequest], HttpResponse]
# A function, since the API learns whose request it is only after the middleware has run.
_actor: ContextVar[Callable[[], object]] = ContextVar("actor", default=lambda: None)


@contextmanager
def acting_as(actor: Callable[[], object]) -> Iterator[None]:
    """Attribute the changes made inside the block to the account that `actor` returns."""
    previous = _actor.set(actor)
    try:
        yield
    finally:
        _actor.reset(previous)


def remember_actor(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        with acting_as(lambda: request.user):
            return get_response(request)

    return middleware


@receiver(pre_save, sender=Account)
def account_saved(instance: Account, **signal: Any) -> None:
    before = Account.objects.filter(pk=instance.pk).first()
    # A new account is compared with the defaults, so that the log shows what was chosen for it.
    changes = _changes(before or Account(username=instance.username), instance, ACCOUNT_FIELDS)
    if before and before.email != instance.email:
        changes.append("new e-mail")
    if before and instance.has_new_password:
        changes.append("new password")
    _record_save(f"the account {instance}", changes, is_new=not before)


@receiver(pre_save, sender=Team)
def team_saved(instance: Team, **signal: Any) -> None:
    before = Team.objects.filter(pk=instance.pk).first()
    changes = _changes(before or Team(name=instance.name), instance, TEAM_FIELDS)
    _record_save(f"the team {instance}", changes, is_new=not before)


@receiver(pre_save, sender=Grant)
def grant_saved(instance: Grant, **signal: Any) -> None:
    before = Grant.objects.filter(pk=instance.pk).first()
    held = before.rights() if before else []
    _record_rights("granted", [right for right in instance.rights() if right not in held], instance)
    _record_rights("revoked", [right for right in held if right not in instance.rights()], instance)


@receiver(post_save, sender=Token)
def token_saved(instance: Token, created: bool, **signal: Any) -> None:
    if created:
        _record("created", f"the token “{instance}” of {instance.account}")


@receiver(pre_delete, sender=Account)
@receiver(pre_delete, sender=Team)
def account_or_team_deleted(instance: Account | Team, **signal: Any) -> None:
    _record("deleted", f"the {instance._meta.model_name} {instance}")


@receiver(pre_delete, sender=Grant)
def grant_deleted(instance: Grant, **signal: Any) -> None:
    _record_rights("revoked", instance.rights(), instance)


@receiver(pre_delete, sender=Token)
def token_deleted(instance: Token, **signal: Any) -> None:
    _record("revoked", f"the token “{instance}” of {instance.account}")


def _changes(before: Account | Team, after: Account | Team, labels: dict[str, str]) -> list[str]:
    changes = []
    for field, label in labels.items():
        old = getattr(before, field)
        new = getattr(after, field)
        if old != new:
            changes.append(f"{label}: {_in_words(old)} → {_in_words(new)}")
    return changes


def _in_words(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return str(value or "none")


def _record_save(subject: str, changes: list[str], is_new: bool) -> None:
    what = f"{subject} ({'; '.join(changes)})" if changes else subject
    if is_new or changes:
        _record("created" if is_new else "changed", what)


def _record_rights(action: str, rights: list[str], grant: Grant) -> None:
    if rights:
        _record(action, f"{', '.join(rights)} for the team {grant.team}", grant.universe)


def _record(action: str, what: str, universe: object = None) -> None:
    actor = _actor.get()
    audit(actor(), action, what, universe)

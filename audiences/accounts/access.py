"""Who may see and do what. Every page, download and log gets its rows from here.

What a command creates has no team, and so is the admins' alone.
"""

from typing import TypeVar

from django.core.exceptions import PermissionDenied
from django.db.models import Model, Q, QuerySet
from django.shortcuts import get_object_or_404

from audiences.models import Account, Audience, Backtest, Experiment, Export, Grant, Job, Ranker, Seed, Universe
from workers.exports.naming import Shown

Owned = TypeVar("Owned", bound=Model)


def universes(account: Account, right: str = "view") -> QuerySet[Universe]:
    if account.is_admin:
        return Universe.objects.all()
    granted = Grant.objects.filter(team=account.team_id, **{"view": True, right: True})
    return Universe.objects.filter(pk__in=granted.values("universe"))


def universe(account: Account, pk: int, right: str) -> Universe:
    found = get_object_or_404(universes(account).select_related("identity"), pk=pk)
    require(account, right, found)
    return found


def rights(account: Account, universe: Universe) -> set[str]:
    if account.is_admin:
        return set(Grant.RIGHTS)
    grant = Grant.objects.filter(team=account.team_id, universe=universe, view=True).first()
    return {right for right in Grant.RIGHTS if grant and getattr(grant, right)}


def require(account: Account, right: str, universe: Universe) -> None:
    if right not in rights(account, universe):
        raise PermissionDenied(f"Your team lacks the “{right}” right in {universe}. An admin can grant it.")


def shown(account: Account, universe: Universe) -> Shown:
    """How much of a person this account sees."""
    return "contacts" if "contacts" in rights(account, universe) else "hashes"


def require_admin(account: Account) -> None:
    if not account.is_admin:
        raise PermissionDenied("Only an admin can do that.")


def may_add_universes(account: Account) -> bool:
    return account.is_admin or bool(account.team and account.team.can_add_universes)


def require_may_add_universes(account: Account) -> None:
    if not may_add_universes(account):
        raise PermissionDenied("Your team may not add universes. An admin can allow it.")


def seeds(account: Account) -> QuerySet[Seed]:
    return _of_team(account, Seed.objects.all())


def audiences(account: Account) -> QuerySet[Audience]:
    return _of_team(account, Audience.objects.all())


def backtests(account: Account) -> QuerySet[Backtest]:
    return _of_team(account, Backtest.objects.all())


def exports(account: Account) -> QuerySet[Export]:
    return _of_team(account, Export.objects.all())


def experiments(account: Account) -> QuerySet[Experiment]:
    return _of_team(account, Experiment.objects.all())


def rankers(account: Account) -> QuerySet[Ranker]:
    return Ranker.objects.filter(universe__in=universes(account))


def jobs(account: Account) -> QuerySet[Job]:
    return _of_team(account, Job.objects.filter(parent=None))


def _of_team(account: Account, rows: QuerySet[Owned]) -> QuerySet[Owned]:
    if account.is_admin:
        return rows
    if account.team_id is None:
        return rows.none()
    # The job that loads a universe for the first time has none yet.
    return rows.filter(Q(universe__in=universes(account)) | Q(universe=None), team=account.team_id)

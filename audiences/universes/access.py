"""Who may see and do what. Every page, download and log gets its rows from here.

What a command creates has no team, and so is the admins' alone.
"""

from typing import TypeVar

from django.core.exceptions import PermissionDenied
from django.db.models import Model, Q, QuerySet
from django.shortcuts import get_object_or_404

from audiences.core.accounts.models import Account, Grant
from audiences.core.accounts.tokens import Token
from audiences.core.jobs.kinds import KINDS
from audiences.core.jobs.models import Job
from audiences.universes.models import Universe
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
    grant = Grant.objects.filter(team=account.team_id, universe=universe).first()
    return set(grant.rights()) if grant else set()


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


def visible(account: Account, model: type[Owned]) -> QuerySet[Owned]:
    """Of a model whose records belong to a team, such as seeds and audiences: those that this account may see."""
    return _of_team(account, model._default_manager.all())


def readable(account: Account, model: type[Owned]) -> QuerySet[Owned]:
    """Of a model whose records can be shared, as audiences can: the `visible` ones, and those shared with the team."""
    own = visible(account, model)
    if account.is_admin or account.team_id is None:
        return own
    lent = model._default_manager.filter(shared_with=account.team_id, universe__in=universes(account))
    return model._default_manager.filter(Q(pk__in=own.values("pk")) | Q(pk__in=lent.values("pk")))


def of_universes(account: Account, model: type[Owned]) -> QuerySet[Owned]:
    """Of a model whose records belong to their universe, such as rankers: those that this account may see."""
    return model._default_manager.filter(universe__in=universes(account))


def jobs(account: Account) -> QuerySet[Job]:
    return _of_team(account, Job.objects.filter(parent=None))


def own_job(account: Account, pk: int) -> Job:
    """The job with this id, if the account may cancel, answer or retry it."""
    job = get_object_or_404(jobs(account), pk=pk)
    if job.universe:
        require(account, KINDS[job.kind].right, job.universe)
    else:
        require_may_add_universes(account)
    return job


def job_to_retry(account: Account, pk: int) -> Job:
    """As `own_job`, but refused if the job's seed or audience has since been handed to another team."""
    job = own_job(account, pk)
    subject = job.subject()
    if subject and not visible(account, type(subject)).filter(pk=subject.pk).exists():
        raise PermissionDenied(f"This job's {subject._meta.verbose_name} now belongs to another team.")
    return job


def tokens(account: Account) -> QuerySet[Token]:
    return Token.objects.all() if account.is_admin else account.tokens.all()


def _of_team(account: Account, rows: QuerySet[Owned]) -> QuerySet[Owned]:
    if account.is_admin:
        return rows
    if account.team_id is None:
        return rows.none()
    # The job that loads a universe for the first time has none yet.
    return rows.filter(Q(universe__in=universes(account)) | Q(universe=None), team=account.team_id)

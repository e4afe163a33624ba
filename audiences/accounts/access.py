"""Who may see and do what. Every page, download and log gets its rows from here.

What a command creates has no team, and so is the admins' alone.
"""

from typing import TypeVar

from django.core.exceptions import PermissionDenied
from django.db.models import Model, Q, QuerySet
from django.shortcuts import get_object_or_404

from audiences.models import Account, Audience, Backtest, Experiment, Export, Grant, Job, Ranker, Seed, Token, Universe
from workers.exports.naming import Shown
from workers.exports.size import Size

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


def seeds(account: Account) -> QuerySet[Seed]:
    return _of_team(account, Seed.objects.all())


def audiences(account: Account) -> QuerySet[Audience]:
    return _of_team(account, Audience.objects.all())


def seed_of(account: Account, work: Audience | Backtest) -> Seed | None:
    """If this account may see it. Handing work to another team does not hand over its seed."""
    seed = work.seed
    return seed if seed and (account.is_admin or seed.team_id == account.team_id) else None


def reaches_seed(audience: Audience) -> bool:
    """Whether the seed's members may be taken from this audience.

    It goes by the audience's team and not by who asks, since that team gets whatever is made of them.
    """
    # The report's groups outlast a deleted seed, and the job still tells whose they were.
    origin = audience.seed or audience.job
    return audience.team_id is None or (origin is not None and origin.team_id == audience.team_id)


def export_limit(audience: Audience) -> int | None:
    """A ranking has everyone but its seed, so the whole of it would name the seed by who is missing."""
    if audience.method == Audience.PREDICTED or reaches_seed(audience):
        return None
    return Size.parse(audience.size).of(audience.glance()[0])


def require_seed(audience: Audience) -> None:
    if not reaches_seed(audience):
        raise PermissionDenied("This audience's seed is not its team's. An admin can hand over the seed too.")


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


def require_subject(account: Account, job: Job) -> None:
    """What a job works on may have been handed to another team since it ran."""
    for argument, visible in {"seed": seeds, "audience": audiences, "experiment": experiments}.items():
        rows = visible(account)
        subject = rows.model._default_manager.filter(pk=job.arguments.get(argument))
        if subject.exclude(pk__in=rows).exists():
            raise PermissionDenied(f"This job's {argument} now belongs to another team.")


def tokens(account: Account) -> QuerySet[Token]:
    return Token.objects.all() if account.is_admin else account.tokens.all()


def _of_team(account: Account, rows: QuerySet[Owned]) -> QuerySet[Owned]:
    if account.is_admin:
        return rows
    if account.team_id is None:
        return rows.none()
    # The job that loads a universe for the first time has none yet.
    return rows.filter(Q(universe__in=universes(account)) | Q(universe=None), team=account.team_id)

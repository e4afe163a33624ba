"""What a team may take of a seed, from work that was shared with it, or handed to it without that seed."""

from django.core.exceptions import PermissionDenied

from audiences.core.accounts.models import Account
from audiences.expansions.models import Audience
from audiences.seeds.models import Seed
from workers.exports.size import Size


def visible_seed(account: Account, seed: Seed | None) -> Seed | None:
    """The seed if this account may see it, or else None. Handing work to another team does not hand over its seed."""
    return seed if seed and (account.is_admin or seed.team_id == account.team_id) else None


def reaches_seed(audience: Audience) -> bool:
    """Whether the seed's members may be taken from this audience.

    It goes by the audience's team and not by who asks, since that team gets whatever is made of them.
    """
    # The report's groups outlast a deleted seed, and the job still tells whose they were.
    origin = audience.seed or audience.job
    return audience.team_id is None or (origin is not None and origin.team_id == audience.team_id)


def is_borrower(account: Account, audience: Audience) -> bool:
    """Of an account that can read the audience: whether that is only because it is shared."""
    return not account.is_admin and account.team_id != audience.team_id


def export_limit(audience: Audience, account: Account | None = None) -> int | None:
    """The most people that may be exported of an audience that came without its seed, or is shared with `account`.

    A ranking has everyone but its seed, so the whole of it would reveal the seed by who is missing. None is no limit.
    """
    is_shared = account is not None and is_borrower(account, audience)
    if not is_shared and (audience.is_seedless or reaches_seed(audience)):
        return None
    available, _ = audience.glance()
    return Size.parse(audience.size).of(available)


def require_seed(audience: Audience) -> None:
    if not reaches_seed(audience):
        raise PermissionDenied("This audience's seed is not its team's. An admin can hand over the seed too.")

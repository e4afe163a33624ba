"""An audience as one account sees it. A team that it is only shared with learns nothing of its seed."""

from django.db.models import Q, QuerySet

from audiences.core.accounts.models import Account
from audiences.expansions.models import Audience
from audiences.universes import access
from workers.core.manifest import Summary
from workers.expansion.report.reasons import LINKED

MAX_SEARCH_WORDS = 10


def may_change(account: Account, audience: Audience) -> bool:
    return access.visible(account, Audience).filter(pk=audience.pk).exists()


def report_for(account: Account, audience: Audience) -> Summary:
    report = audience.report(access.shown(account, audience.universe))
    if audience.is_seedless or may_change(account, audience):
        return report
    for person in report["preview"]:
        person["reasons"] = [reason for reason in person["reasons"] if reason != LINKED]
    return {
        **report,
        **dict.fromkeys(("rows", "matched", "seed_share", "held_out", "map")),
        **{name: [] for name in ("traits", "groups", "give_aways", "advice")},
        "forecast": report["forecast"] and {**report["forecast"], "definition": None},
    }


def summary_for(account: Account, audience: Audience) -> Summary:
    """Its folder's summary, which also tells how the owner's lists matched."""
    summary = audience.folder.summary
    if may_change(account, audience):
        return summary
    return {name: summary[name] for name in ("verdict", "worth") if name in summary}


def search_audiences(account: Account, text: str) -> QuerySet[Audience]:
    """Those that the account may open, with each word in their own name or their universe's."""
    audiences = access.readable(account, Audience).select_related("universe", "account", "folder", "seed")
    for word in text.replace("\0", "").split()[:MAX_SEARCH_WORDS]:
        audiences = audiences.filter(Q(name__icontains=word) | Q(universe__name__icontains=word))
    return audiences

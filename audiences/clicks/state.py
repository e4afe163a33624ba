"""Which ranker and which tables serve a universe just now.

Nothing here is cached, so that a promotion or a load takes effect with the next request in every site process.
Folders come with only their keys, since parsing their summaries would slow each request.
"""

import hashlib
from dataclasses import dataclass

from audiences.clicks.models import Ranker, Trial
from audiences.core.jobs.models import Folder
from audiences.universes.models import Universe, Version

_RANKERS = Ranker.objects.select_related("folder").only("folder__key")
_VERSIONS = Version.objects.select_related("folder").only("folder__key")


@dataclass(frozen=True)
class Choice:
    """The ranker that answers a request, and the A/B test in which that request counts."""

    ranker: Ranker | None = None
    trial_id: int | None = None
    is_challenger: bool = False


def latest_tables(universe: Universe) -> Folder:
    return _VERSIONS.filter(universe=universe).latest("number").folder


def ranker_for(universe: Universe, person: str, ranker_id: int | None = None) -> Choice:
    """The ranker asked for by id; or else the challenger, if an A/B test gives it to them; or else the promoted one."""
    if ranker_id:
        return Choice(_RANKERS.filter(universe=universe, pk=ranker_id).first())
    trial = Trial.objects.filter(universe=universe, ended_at=None).only("challenger", "share", "salt").first()
    if not trial:
        return Choice(_promoted(universe))
    if trial.challenger_id and _gets_challenger(person, trial):
        return Choice(_RANKERS.filter(pk=trial.challenger_id).first(), trial.pk, is_challenger=True)
    return Choice(_promoted(universe), trial.pk)


def _promoted(universe: Universe) -> Ranker | None:
    return _RANKERS.filter(promotions__universe=universe).order_by("-promotions__pk").first()


def _gets_challenger(person: str, trial: Trial) -> bool:
    """Decided by a hash, so that a user keeps their side for the whole test."""
    digest = hashlib.sha256(f"{trial.salt} {person}".encode()).digest()
    draw = int.from_bytes(digest[:8])  # Uniform over 64 bits.
    return draw < trial.share * 2**64

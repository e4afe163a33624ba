"""What serves a universe just now.

In SQL, since every request asks: through the ORM, these lookups would take longer than the model does.
"""

import hashlib
from dataclasses import dataclass

from django.db import connection

from audiences.clicks.models import Ranker
from audiences.core.accounts.models import Account
from audiences.core.jobs.models import Folder
from audiences.universes import access
from audiences.universes.models import Universe

UNIVERSE = """
    SELECT universe.*, folder.key AS identity_key
    FROM audiences_universe universe JOIN audiences_folder folder ON folder.id = universe.identity_id
    WHERE universe.id = %s
"""
RANKERS = """
    SELECT ranker.id, folder.id, folder.key, promotion.id, trial.id, trial.challenger_id, trial.share, trial.salt
    FROM audiences_ranker ranker
    JOIN audiences_folder folder ON folder.id = ranker.folder_id
    LEFT JOIN audiences_trial trial ON trial.universe_id = ranker.universe_id AND trial.ended_at IS NULL
    LEFT JOIN audiences_promotion promotion ON promotion.ranker_id = ranker.id
        AND promotion.id = (SELECT max(id) FROM audiences_promotion WHERE universe_id = %(universe)s)
    WHERE ranker.universe_id = %(universe)s
        AND (promotion.id IS NOT NULL OR ranker.id IN (trial.challenger_id, %(asked)s))
"""
VERSION = """
    SELECT folder.id, folder.key
    FROM audiences_version version JOIN audiences_folder folder ON folder.id = version.folder_id
    WHERE version.universe_id = %s ORDER BY version.number DESC LIMIT 1
"""


@dataclass(frozen=True)
class Choice:
    """The ranker has only its id and its folder's key."""

    ranker: Ranker | None = None
    trial_id: int | None = None
    is_challenger: bool = False


def latest_tables(universe: Universe) -> Folder:
    with connection.cursor() as cursor:
        cursor.execute(VERSION, [universe.pk])
        pk, key = cursor.fetchone()
    return Folder(pk=pk, key=key)


def ranker_for(universe: Universe, person: str, asked: int | None = None) -> Choice:
    """The one asked for; or else the promoted one, or its challenger where a test gives them that."""
    with connection.cursor() as cursor:
        cursor.execute(RANKERS, {"universe": universe.pk, "asked": asked or 0})
        rows = cursor.fetchall()
    rankers = {pk: Ranker(pk=pk, folder=Folder(pk=folder, key=key)) for pk, folder, key, *_ in rows}
    if asked:
        return Choice(rankers.get(asked))
    for pk, _, _, promotion, trial, challenger, share, salt in rows:
        if trial and _gets_challenger(person, share, salt):
            return Choice(rankers[challenger], trial, is_challenger=True)
        if promotion:
            return Choice(rankers[pk], trial)
    return Choice()


def _gets_challenger(person: str, share: float, salt: int) -> bool:
    """By a hash, so that a user keeps their side for the whole test."""
    return int.from_bytes(hashlib.sha256(f"{salt} {person}".encode()).digest()[:8]) < share * 2**64


def served_universe(account: Account, pk: int) -> Universe:
    """As `access.universe`. Its identity has only an id and a key."""
    for universe in Universe.objects.raw(UNIVERSE, [pk]) if pk < 2**63 else ():
        if "serve" in access.rights(account, universe):
            universe.identity = Folder(pk=universe.identity_id, key=vars(universe)["identity_key"])
            return universe
    return access.universe(account, pk, "serve")

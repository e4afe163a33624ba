"""Looks up one user id at a time, as serving needs, without the overhead of a polars query."""

import hmac
from bisect import bisect_left
from functools import lru_cache
from pathlib import Path

from workers.universe.identity import Identity

NOBODY = -1


def as_stored(user_id: str) -> str:
    """An id as the identity table spells it: trimmed, and in lower case if it is an e-mail."""
    return user_id.strip().lower() if "@" in user_id else user_id.strip()


class Directory:
    def __init__(self, identity: Identity) -> None:
        self._ids, self._keys = identity.people.select("user_id", "key").sort("user_id")
        self._secret = identity.secret.encode()
        self.forgotten = frozenset(identity.forgotten.bin.encode("hex"))

    def key(self, user_id: str) -> int:
        """The user's key, or NOBODY."""
        wanted = as_stored(user_id)
        place = bisect_left(self._ids, wanted)
        if place < len(self._ids) and self._ids[place] == wanted:
            return self._keys[place]
        return NOBODY

    def person(self, user_id: str) -> str:
        """The keyed hash under which the live logs store this id. `forgotten` holds the same hashes."""
        return hmac.digest(self._secret, as_stored(user_id).encode(), "sha256").hex()


@lru_cache(maxsize=4)
def directory(identity: Path) -> Directory:
    return Directory(Identity.read(identity))

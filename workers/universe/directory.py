"""One id at a time, quickly, as serving needs."""

import hmac
from bisect import bisect_left
from functools import lru_cache
from pathlib import Path

from workers.universe.identity import Identity

NOBODY = -1


def as_stored(user_id: str) -> str:
    return user_id.strip().lower() if "@" in user_id else user_id.strip()


class Directory:
    def __init__(self, identity: Identity) -> None:
        self._ids, self._keys = identity.people.select("user_id", "key").sort("user_id")
        self._secret = identity.secret.encode()
        self.forgotten = frozenset(identity.forgotten.bin.encode("hex"))

    def key(self, user_id: str) -> int:
        place = bisect_left(self._ids, wanted := as_stored(user_id))  # Polars would start a query.
        return self._keys[place] if place < len(self._ids) and self._ids[place] == wanted else NOBODY

    def person(self, user_id: str) -> str:
        """The same keyed hash that forgetting leaves behind."""
        return hmac.digest(self._secret, as_stored(user_id).encode(), "sha256").hex()


@lru_cache(maxsize=4)
def directory(identity: Path) -> Directory:
    return Directory(Identity.read(identity))

"""A cache for the site processes of one machine, which have no Redis to count in."""

import pickle
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.cache.backends.filebased import FileBasedCache
from django.core.files import locks


class CounterFileCache(FileBasedCache):
    """Django's file cache, with `add` and `incr` as in Redis: atomic, and `incr` leaves the expiry alone."""

    def add(self, *args: Any, **kwargs: Any) -> bool:
        with self._locked():
            return super().add(*args, **kwargs)

    def touch(self, *args: Any, **kwargs: Any) -> bool:
        with self._locked():
            return super().touch(*args, **kwargs)

    def incr(self, key: str, delta: int = 1, version: int | None = None) -> int:
        with self._locked():
            count = self.get(key, version=version)
            if count is None:
                raise ValueError(f"Key '{key}' not found")
            # In place: replacing the file, as `set` does, can wait for the disk.
            with open(self._key_to_file(key, version), "r+b") as file:  # type: ignore[attr-defined]
                expiry = pickle.load(file)
                file.seek(0)
                seconds_left = None if expiry is None else expiry - time.time()
                self._write_content(file, seconds_left, count + delta)  # type: ignore[attr-defined]
                file.truncate()
        return count + delta

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self._createdir()  # type: ignore[attr-defined]
        with open(f"{self._dir}/lock", "ab") as file:  # type: ignore[attr-defined]
            locks.lock(file, locks.LOCK_EX)
            try:
                yield
            finally:
                locks.unlock(file)

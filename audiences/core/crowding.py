"""Slow requests get only some of the site's threads, so that pages always find one."""

import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

DOWNLOADS = 24
WAITS = 12
SCORING = 16
PAGES = 12
THREADS = DOWNLOADS + WAITS + SCORING + PAGES
_downloads, _waits, _scoring = map(threading.Semaphore, (DOWNLOADS, WAITS, SCORING))
# Downloads take turns, a chunk each: all together they cost pages no more than one would.
_turn = threading.Lock()


class Crowded(Exception):
    def __str__(self) -> str:
        return f"{self.args[0]} are under way, which is the limit. Try again in a moment."


class Download:
    """A file's chunks, holding a place from now until they are closed."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        if not _downloads.acquire(blocking=False):
            raise Crowded(f"{DOWNLOADS} downloads")
        self.chunks = chunks
        self.close = weakref.finalize(self, _downloads.release)

    def __iter__(self) -> "Download":
        return self

    def __next__(self) -> bytes:
        with _turn:
            return next(self.chunks)


@contextmanager
def may_wait() -> Iterator[bool]:
    allowed = _waits.acquire(blocking=False)
    try:
        yield allowed
    finally:
        if allowed:
            _waits.release()


@contextmanager
def scoring() -> Iterator[None]:
    if not _scoring.acquire(blocking=False):
        raise Crowded(f"{SCORING} requests to models")
    try:
        yield
    finally:
        _scoring.release()

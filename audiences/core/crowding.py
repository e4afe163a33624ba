"""Slow requests get only some of the site's threads, so that pages always find one."""

import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

# How many threads each kind of request may hold at once.
DOWNLOADS = 24
WAITS = 12
SCORING = 16
PAGES = 12
THREADS = DOWNLOADS + WAITS + SCORING + PAGES
_downloads = threading.Semaphore(DOWNLOADS)
_waits = threading.Semaphore(WAITS)
_scoring = threading.Semaphore(SCORING)
# Downloads take turns, a chunk each: all together they cost pages no more than one would.
_turn = threading.Lock()


class Crowded(Exception):
    def __str__(self) -> str:
        return f"{self.args[0]} are under way, which is the limit. Try again in a moment."


class Download:
    """A file's chunks. It counts toward the limit on downloads until it is closed or garbage-collected."""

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
    """Yields whether this request may hold its thread while it waits for a job."""
    allowed = _waits.acquire(blocking=False)
    try:
        yield allowed
    finally:
        if allowed:
            _waits.release()


@contextmanager
def scoring() -> Iterator[None]:
    """Count a request to a model process, or raise Crowded if too many are under way."""
    if not _scoring.acquire(blocking=False):
        raise Crowded(f"{SCORING} requests to models")
    try:
        yield
    finally:
        _scoring.release()

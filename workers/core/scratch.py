"""Temporary folders that are locked while in use. One that is not locked was left behind by a killed process."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


@contextmanager
def _locked(folder: Path, operation: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, operation)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def scratch_folder(folder: Path) -> Iterator[Path]:
    """Create `folder`, keep it locked during the `with` block, and then delete it."""
    owner_pid = os.getpid()
    with ExitStack() as locks:
        # The parent's lock keeps `abandoned` from seeing the new folder before it is locked.
        with _locked(folder.parent, fcntl.LOCK_SH):
            folder.mkdir(exist_ok=True)
            locks.enter_context(_locked(folder, fcntl.LOCK_SH))
        try:
            yield folder
        finally:
            if os.getpid() == owner_pid:  # A forked child must not delete its parent's folder.
                shutil.rmtree(folder, ignore_errors=True)


def abandoned(root: Path) -> list[Path]:
    """The entries of `root` that no process has locked, which are safe to delete."""
    found = []
    with _locked(root, fcntl.LOCK_EX):
        for path in root.iterdir():
            with suppress(BlockingIOError, FileNotFoundError), _locked(path, fcntl.LOCK_EX | fcntl.LOCK_NB):
                found.append(path)
    return found

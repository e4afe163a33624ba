"""Scratch folders that are locked while in use, so that those of a killed process can be told and deleted."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def scratch_folder(folder: Path) -> Iterator[Path]:
    owner = os.getpid()
    with ExitStack() as held:
        # Nobody may look for abandoned folders between the making of this one and its locking.
        with _locked(folder.parent, fcntl.LOCK_SH):
            folder.mkdir(exist_ok=True)
            held.enter_context(_locked(folder, fcntl.LOCK_SH))
        try:
            yield folder
        finally:
            if os.getpid() == owner:  # A forked child must leave it to its parent.
                shutil.rmtree(folder, ignore_errors=True)


def abandoned(root: Path) -> list[Path]:
    found = []
    with _locked(root, fcntl.LOCK_EX):
        for path in root.iterdir():
            with suppress(BlockingIOError, FileNotFoundError), _locked(path, fcntl.LOCK_EX | fcntl.LOCK_NB):
                found.append(path)
    return found

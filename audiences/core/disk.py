"""Tell whether a failure was caused by a full disk."""

import re
import shutil
from pathlib import Path

MIN_FREE_BYTES = 2**20
FULL_DISK_MESSAGES = (
    "No space left on device",
    "Disk quota exceeded",
    "database or disk is full",  # SQLite
    r"\d+ requested and \d+ written",  # numpy
)


def is_disk_full(failure: str, folder: Path) -> bool:
    """Whether the text of a failure says so, or the disk under `folder` has next to no room.

    The text alone is not enough: SQLite may report only an I/O error, and a stage may be unable to write its error.
    Nor is the room alone, since a failed write may have been cleaned up already.
    """
    if any(re.search(message, failure) for message in FULL_DISK_MESSAGES):
        return True
    return shutil.disk_usage(folder).free < MIN_FREE_BYTES

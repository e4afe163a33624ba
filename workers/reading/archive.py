"""Zips, opened only as far as the limits allow."""

import re
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from workers.core.errors import BadInput
from workers.reading.limits import MAX_FILES_IN_ZIP, MAX_SPARSE_CELLS, MAX_ZIP_RATIO, MB, UNIVERSE, Limits

# The column and row of an Excel cell that holds something. One that is only formatted is an empty element.
FILLED_CELL = re.compile(rb"""[<:]c\s[^>]*?\br=["']([A-Z]{1,3})(\d{1,10})["'][^>]*(?<!/)>(?!</)""")
ENCRYPTED_FLAG = 0x1
# Up to this size, an archive may unpack to any multiple of its own.
HARMLESS_BYTES = 50 * MB
MAX_AREA_PER_FILLED_CELL = 100
MAX_CELL_TAG_BYTES = 200


@contextmanager
def open_zip(path: Path, limits: Limits) -> Iterator[zipfile.ZipFile]:
    """Open a zip, or refuse one that is too large, locked or damaged.

    zipfile never reads past a member's declared size, so the declared sizes can be trusted.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            if len(members) > MAX_FILES_IN_ZIP:
                raise BadInput(f"{path.name} holds more than {MAX_FILES_IN_ZIP:,} files.")
            size = sum(member.file_size for member in members)
            check_ratio(path, size)
            limits.check_bytes(path.name, size)
            if any(member.flag_bits & ENCRYPTED_FLAG for member in members):
                raise BadInput(f"{path.name} is locked with a password. Zip it again without one.")
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise BadInput(f"{path.name} cannot be unzipped ({error}). Save it again.") from None


def check_ratio(path: Path, unpacked: int) -> None:
    if unpacked > max(HARMLESS_BYTES, MAX_ZIP_RATIO * path.stat().st_size):
        raise BadInput(
            f"{path.name} unpacks to over {MAX_ZIP_RATIO} times its size, as a zip bomb does. "
            "Send its contents unzipped."
        )


def is_workbook(path: Path, limits: Limits) -> bool:
    with open_zip(path, limits) as archive:
        return not {"[Content_Types].xml", "mimetype"}.isdisjoint(archive.namelist())


def check_sheet_sizes(path: Path, limits: Limits) -> None:
    """Refuse a workbook with a cell far outside its table.

    The workbook reader takes memory for every cell up to the last, and aborts the process if it gets none.
    """
    with open_zip(path, limits) as archive:
        for name in archive.namelist():
            if "worksheets/" not in name or not name.endswith(".xml"):
                continue
            with archive.open(name) as sheet:
                last_column, last_row, filled = _extent(sheet)
            area = _column_number(last_column) * last_row
            if area > max(MAX_SPARSE_CELLS, MAX_AREA_PER_FILLED_CELL * filled):
                raise BadInput(
                    f"{path.name} has a stray cell far outside its table: a sheet reaches {last_column}{last_row}. "
                    "Delete that cell, or copy the table to a new workbook."
                )


def _extent(sheet: IO[bytes]) -> tuple[str, int, int]:
    """A sheet's last column and last row, and how many of its cells are filled."""
    columns = {b"A"}
    last_row = 0
    filled = 0
    unread = b""
    while chunk := sheet.read(4 * MB):
        xml = unread + chunk
        if cells := FILLED_CELL.findall(xml):
            columns.update(column for column, _ in cells)
            last_row = max(last_row, max(int(row) for _, row in cells))
            filled += len(cells)
        unread = xml[-MAX_CELL_TAG_BYTES:]  # A chunk may end inside a cell.
    return max((column.decode() for column in columns), key=_column_number), last_row, filled


def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def is_clutter(name: str) -> bool:
    """Whether a path is one of the hidden files that macOS, Windows and Office leave behind."""
    return any(
        part.startswith((".", "~$")) or part in ("__MACOSX", "Thumbs.db", "desktop.ini")
        for part in PurePosixPath(name).parts
    )


def unpack(path: Path, folder: Path, limits: Limits = UNIVERSE) -> Path:
    """Unzip into a folder. Returns that folder or, if the zip wraps everything in one folder, the innermost such."""
    with open_zip(path, limits) as archive:
        for member in archive.infolist():
            member.filename = member.filename.replace("\\", "/")
            name = PurePosixPath(member.filename)
            unix_mode = member.external_attr >> 16
            if name.is_absolute() or ".." in name.parts or stat.S_ISLNK(unix_mode):
                raise BadInput(f"{path.name} holds “{name}”, a link or a path that leaves the folder.")
            if not is_clutter(member.filename):
                archive.extract(member, folder)
    while True:
        inside = list(folder.iterdir())
        if len(inside) != 1 or not inside[0].is_dir():
            return folder
        folder = inside[0]

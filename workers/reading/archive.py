"""Zips, opened only as far as the limits allow."""

import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from workers.errors import BadInput
from workers.reading.limits import MAX_FILES_IN_ZIP, MAX_ZIP_RATIO, MB, UNIVERSE, Limits


@contextmanager
def open_zip(path: Path, limits: Limits) -> Iterator[zipfile.ZipFile]:
    """zipfile never reads past a member's declared size, so the declared sizes can be trusted."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            if len(members) > MAX_FILES_IN_ZIP:
                raise BadInput(f"{path.name} holds more than {MAX_FILES_IN_ZIP:,} files.")
            size = sum(member.file_size for member in members)
            check_ratio(path, size)
            limits.check_bytes(path.name, size)
            if any(member.flag_bits & 1 for member in members):
                raise BadInput(f"{path.name} is locked with a password. Zip it again without one.")
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise BadInput(f"{path.name} cannot be unzipped ({error}). Save it again.") from None


def check_ratio(path: Path, unpacked: int) -> None:
    if unpacked > max(50 * MB, MAX_ZIP_RATIO * path.stat().st_size):
        raise BadInput(
            f"{path.name} unpacks to over {MAX_ZIP_RATIO} times its size, as a zip bomb does. "
            "Send its contents unzipped."
        )


def is_workbook(path: Path, limits: Limits) -> bool:
    with open_zip(path, limits) as archive:
        return not {"[Content_Types].xml", "mimetype"}.isdisjoint(archive.namelist())


def is_clutter(name: str) -> bool:
    """What macOS, Windows and Office leave beside people's files."""
    return any(
        part.startswith((".", "~$")) or part in ("__MACOSX", "Thumbs.db", "desktop.ini")
        for part in PurePosixPath(name).parts
    )


def unpack(path: Path, folder: Path, limits: Limits = UNIVERSE) -> Path:
    """Unzip into a folder, and return the one inside it where the files begin."""
    with open_zip(path, limits) as archive:
        for member in archive.infolist():
            member.filename = member.filename.replace("\\", "/")
            name = PurePosixPath(member.filename)
            if name.is_absolute() or ".." in name.parts or stat.S_ISLNK(member.external_attr >> 16):
                raise BadInput(f"{path.name} holds “{name}”, a link or a path that leaves the folder.")
            if not is_clutter(member.filename):
                archive.extract(member, folder)
    while len(inside := list(folder.iterdir())) == 1 and inside[0].is_dir():
        folder = inside[0]
    return folder

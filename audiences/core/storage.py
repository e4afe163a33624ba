"""Immutable folders of files, kept through Django's storage API. Those in S3 are read from a cache on this machine."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage

from workers.core.manifest import MANIFEST

COPY_CHUNK_BYTES = 2**20


class Unreachable(Exception):
    """S3 did not answer, or refused. The argument is a short cause."""

    def __str__(self) -> str:
        return f"The file storage cannot be reached ({self.args[0]})."


class MovableFile(File):
    """Storage on the same disk moves such a file instead of copying it."""

    def temporary_file_path(self) -> str:
        return str(self.file.name)  # type: ignore[union-attr]


def new_key() -> str:
    return uuid.uuid4().hex


def publish(key: str, folder: Path) -> None:
    """Store a local folder's files, which are moved away."""
    _save(key, folder, MovableFile)
    if settings.STORAGE_URL:
        with _draft(key) as draft:
            for path in _files_in(folder):
                shutil.move(path, draft)


def copy_in(key: str, folder: Path) -> None:
    """Store a copy of a local folder's files, less any that are there already."""
    _save(key, folder, File)


def _files_in(folder: Path) -> list[Path]:
    """The manifest comes last, since a stored folder that has one is taken to be complete."""
    files = [path for path in folder.iterdir() if path.is_file()]
    return sorted(files, key=lambda path: path.name == MANIFEST)


def _save(key: str, folder: Path, wrapper: type[File]) -> None:
    for path in _files_in(folder):
        name = f"{key}/{path.name}"
        with path.open("rb") as file, _translating_errors():
            if default_storage.exists(name):
                if default_storage.size(name) == path.stat().st_size:
                    continue
                default_storage.delete(name)  # An earlier try was cut short.
            default_storage.save(name, wrapper(file))
    if not settings.STORAGE_URL:
        _fsync(fetch(key))


def _fsync(folder: Path) -> None:
    """Force a folder to the disk before its row is committed, so that a power cut cannot leave it incomplete."""
    for path in [*folder.iterdir(), folder, folder.parent]:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def store_uploads(key: str, files: Iterable[File]) -> None:
    with _translating_errors():
        for file in files:
            default_storage.save(f"{key}/{file.name}", file)


def local_path(key: str) -> Path:
    """Where the folder lies on this machine's disk, once it has been fetched."""
    return settings.CACHE / key if settings.STORAGE_URL else Path(default_storage.path(key))


def is_stored(path: Path) -> bool:
    """Whether this is the `local_path` of some key. The folder need not exist."""
    return path == local_path(path.name)


def key_of(path: Path) -> str:
    if not is_stored(path):
        raise ValueError(f"{path} is not a stored folder, so it cannot be named to another machine or a later job.")
    return path.name


def fetch(key: str) -> Path:
    """The folder's path on this machine, after downloading it if the cache lacks it."""
    if not settings.STORAGE_URL:
        return local_path(key)
    from filelock import FileLock

    cached = settings.CACHE / key
    if not cached.is_dir():
        with FileLock(settings.CACHE / f"{key}.lock"):
            if not cached.is_dir():  # Another process may have fetched it while this one waited.
                with _draft(key) as draft:
                    copy_out(key, draft)
    os.utime(cached)  # The cache keeps what was used lately.
    return cached


def copy_out(key: str, folder: Path) -> None:
    with _translating_errors():
        _, names = default_storage.listdir(key)
        if not names:
            raise FileNotFoundError(f"The storage has no folder {key}.")
        for name in names:
            with default_storage.open(f"{key}/{name}") as stored, (folder / name).open("wb") as copy:
                shutil.copyfileobj(stored, copy, COPY_CHUNK_BYTES)


def delete(key: str) -> None:
    shutil.rmtree(settings.CACHE / key, ignore_errors=True)
    with suppress(FileNotFoundError), _translating_errors():
        _, names = default_storage.listdir(key)
        for name in names:
            default_storage.delete(f"{key}/{name}")
        default_storage.delete(key)


def has(key: str) -> bool:
    with _translating_errors():
        return default_storage.exists(f"{key}/{MANIFEST}")


@contextmanager
def _draft(key: str) -> Iterator[Path]:
    """A folder to fill, which is then renamed into the cache, so that it appears there whole or not at all."""
    draft = settings.CACHE / f"{key}.draft"
    draft.mkdir(parents=True, exist_ok=True)
    try:
        yield draft
        draft.rename(settings.CACHE / key)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def _translating_errors() -> Iterator[None]:
    """Raise S3's errors as Unreachable."""
    if not settings.STORAGE_URL:
        yield
        return
    from boto3.exceptions import Boto3Error
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield
    except ClientError as error:
        raise Unreachable(error.response.get("Error", {}).get("Code")) from error
    except (BotoCoreError, Boto3Error) as error:
        raise Unreachable(type(error).__name__) from error

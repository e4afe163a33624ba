"""Immutable folders of files, kept through Django's storage API."""

import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from django.core.files import File
from django.core.files.storage import default_storage

from workers.manifest import MANIFEST


class MovableFile(File):
    """Storage on the same disk moves such a file instead of copying it."""

    def temporary_file_path(self) -> str:
        return str(self.file.name)  # type: ignore[union-attr]


def new_key() -> str:
    return uuid.uuid4().hex


def publish(folder: Path) -> str:
    """Store a local folder's files under a new key, the manifest last."""
    key = new_key()
    for path in sorted(filter(Path.is_file, folder.iterdir()), key=lambda path: path.name == MANIFEST):
        with path.open("rb") as file:
            default_storage.save(f"{key}/{path.name}", MovableFile(file))
    return key


def store_uploads(files: Iterable[File]) -> str:
    key = new_key()
    for file in files:
        default_storage.save(f"{key}/{file.name}", file)
    return key


def fetch(key: str) -> Path:
    """The folder on this machine's disk."""
    return Path(default_storage.path(key))


def delete(key: str) -> None:
    with suppress(FileNotFoundError):
        for name in default_storage.listdir(key)[1]:
            default_storage.delete(f"{key}/{name}")
        default_storage.delete(key)

"""The stages that encode a version's tables. A `Hashed` is a version's folder, known by one table's digest."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TypedDict

from workers.core.manifest import Summary
from workers.core.stages import DERIVED, Hashed, NoResult, Stage
from workers.universe.settings import Settings


@dataclass(frozen=True)
class EncodeInput:
    # Its name in `ENCODERS`.
    encoder: str
    # By name, with the encoder's main table first.
    tables: dict[str, Hashed]
    settings: Settings = field(default_factory=Settings)
    # Rows from this moment on are hidden, and so are those whose time is unknown.
    before: datetime | None = None
    # The tables that come from an earlier version, and the version whose members their rows are limited to.
    earlier_tables: Sequence[str] = ()
    members: Hashed | None = None
    # Results of SPLIT_POSTS or SEE_IMAGES, which stand in for the main table.
    shards: Sequence[Path] = field(default=(), metadata=DERIVED)


class BlockResult(TypedDict, total=False):
    """Where the tables say nothing of anyone, `users` is 0 and no block is written."""

    users: int
    # The width of each part, by name.
    parts: dict[str, int]
    inputs: int
    weight: float
    graph: bool
    # What looked sensitive, and was left out.
    withheld: list[str]
    # Of the labels encoder: how well it guesses a missing label.
    completion: Summary


@dataclass(frozen=True)
class SplitPostsInput:
    posts: Hashed
    shard: int
    shards: int


@dataclass(frozen=True)
class SeeImagesInput:
    images: Hashed
    shard: int
    shards: int
    image_size: int
    # Earlier results of this stage. The images that they hold are not looked at again.
    earlier: Sequence[Path] = field(default=(), metadata=DERIVED)


class SeeImagesResult(TypedDict):
    image_size: int
    new_images: int


ENCODE = Stage("encode", EncodeInput, BlockResult, "workers.encoders.run", "Encoding", reusable=True)
SPLIT_POSTS = Stage("split-posts", SplitPostsInput, NoResult, "workers.encoders.shards", "Reading posts", reusable=True)
SEE_IMAGES = Stage(
    "see-images", SeeImagesInput, SeeImagesResult, "workers.encoders.shards", "Looking at images", reusable=True
)

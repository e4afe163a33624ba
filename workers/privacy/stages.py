"""The stages that apply opt-outs and erase people. Each writes the new identity table in a folder of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from workers.core.stages import Stage


@dataclass(frozen=True)
class OptOutInput:
    file: Path
    identity: Path
    # Whether these people have opted back in.
    reverse: bool


class OptOutResult(TypedDict):
    matched: int
    unmatched: int
    # Of those who opt back in: users whose row names several people, and users whom another's refusal covers.
    ambiguous: int
    still_out: int


@dataclass(frozen=True)
class SentRows:
    """What one download of an export sent."""

    folder: Path
    format: str


@dataclass(frozen=True)
class Holdings:
    """All the stored folders of a universe that can name a person."""

    identity: Path
    versions: list[Path]
    deliveries: Sequence[SentRows] = ()


@dataclass(frozen=True)
class EraseInput:
    holdings: Holdings
    # An id, e-mail or phone on each line.
    file: Path
    # Those of its lines that the live logs know, users or not.
    visitors: Sequence[str] = ()
    # Where a line reaches more than one person, the number of users must have been confirmed.
    confirmed: int = 0


@dataclass(frozen=True)
class EraseMarkedInput:
    holdings: Holdings
    # A Parquet file with the keyed hashes of those to erase.
    marks: Path


class EraseResult(TypedDict):
    people: int
    # The lines that matched nobody.
    unknown: int


APPLY_OPT_OUTS = Stage(
    "apply-opt-outs", OptOutInput, OptOutResult, "workers.privacy.opt_outs", "Applying opt-outs", light=True
)
ERASE = Stage("erase", EraseInput, EraseResult, "workers.privacy.erasure", "Erasing", light=True)
ERASE_MARKED = Stage(
    "erase-marked", EraseMarkedInput, EraseResult, "workers.privacy.erasure", "Erasing again", light=True
)

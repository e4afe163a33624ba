"""Stages are typed, and their cache keys follow from their inputs."""

import subprocess
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest

from audiences.core import storage
from workers.core.stages import DERIVED, STAGES, Hashed, cache_key


@dataclass(frozen=True)
class Inner:
    folders: dict[str, Path]


@dataclass(frozen=True)
class Given:
    inner: Inner
    table: Hashed
    days: int = 30
    shortcut: Path | None = field(default=None, metadata=DERIVED)


def key(given):
    return cache_key(given, storage.key_of)


@pytest.fixture
def given():
    return Given(Inner({"profile": storage.local_path("a")}), Hashed(storage.local_path("b"), "digest"))


def test_every_field_counts_in_the_key(given):
    changed = [
        replace(given, inner=Inner({"profile": storage.local_path("c")})),
        replace(given, table=replace(given.table, digest="another")),
        replace(given, days=31),
    ]
    assert all(key(other) != key(given) for other in changed)


def test_the_same_content_elsewhere_and_a_derived_field_leave_the_key_as_it_is(given):
    moved = replace(given, table=Hashed(storage.local_path("c"), "digest"), shortcut=storage.local_path("d"))
    assert key(moved) == key(given)


def test_a_file_that_can_change_makes_no_key(given, tmp_path):
    with pytest.raises(ValueError, match="not a stored folder"):
        key(replace(given, inner=Inner({"profile": tmp_path})))


@pytest.mark.parametrize("stage", STAGES.values(), ids=STAGES)
def test_every_stage_has_its_function(stage):
    assert stage.function().__module__ == stage.module


def test_mypy_refuses_a_wrong_input_and_a_wrong_use_of_a_result(tmp_path):
    (tmp_path / "wrong.py").write_text(
        "from pathlib import Path\n"
        "from workers.privacy.stages import ERASE, EraseInput, Holdings, OptOutInput\n"
        "ERASE.run(Path(), EraseInput(Holdings(Path(), []), Path()))['people']\n"
        "ERASE.run(Path(), OptOutInput(Path(), Path(), reverse=False))\n"
        "ERASE.run(Path(), EraseInput(Holdings(Path(), []), 'a name'))\n"
        "ERASE.run(Path(), EraseInput(Holdings(Path(), []), Path()))['users']\n"
    )
    command = [sys.executable, "-m", "mypy", "--config-file=", f"--cache-dir={tmp_path}", tmp_path / "wrong.py"]
    said = subprocess.run(command, capture_output=True, text=True).stdout
    assert [line.split(":")[1] for line in said.splitlines() if ": error:" in line] == ["4", "5", "6"]

"""The stages that turn a version's impressions, and what was served since, into a training set."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

from workers.core.stages import Hashed, Stage
from workers.features import Options


@dataclass(frozen=True)
class LogInput:
    version: Path
    identity: Path
    # The live logs, as `live.py` describes them.
    live: Hashed
    options: Options = field(default_factory=Options)


class CheckLogResult(TypedDict):
    # The moment until which vectors may learn, in ISO form.
    vectors_until: str


@dataclass(frozen=True)
class TrainingSetInput:
    log: LogInput
    vectors_until: str
    # A build of the data before `vectors_until`.
    build: Path | None = None


# `tune` and `test` are the first rows of those periods. `from`, `test_from` and `to` are times.
TrainingSetResult = TypedDict(
    "TrainingSetResult",
    {
        "rows": int,
        "as_served": int,
        "tune": int,
        "test": int,
        "has_positions": bool,
        "from": str,
        "test_from": str,
        "to": str,
    },
)

CHECK_LOG = Stage(
    "check-log", LogInput, CheckLogResult, "workers.features.training_set", "Checking the log", light=True
)
MAKE_TRAINING_SET = Stage(
    "make-training-set",
    TrainingSetInput,
    TrainingSetResult,
    "workers.features.training_set",
    "Preparing examples",
    reusable=True,
)

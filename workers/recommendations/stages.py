"""The stages that train a recommender, and that recommend to a file of users or to an export's people."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

from workers.core.manifest import Summary
from workers.core.stages import DERIVED, Stage
from workers.features import Options
from workers.universe.sensitive.policy import Policy
from workers.universe.settings import Settings


@dataclass(frozen=True)
class SplitInput:
    version: Path
    options: Options


class SplitResult(TypedDict):
    # Sources learn from before this moment, and rankers from after it. In ISO form.
    split: str


@dataclass(frozen=True)
class RecommenderInput:
    version: Path
    options: Options = field(default_factory=Options)
    # Whether to recommend what a user has had before.
    repeats: bool = False
    # Its name in `TEACHERS`, and the click ranker that may teach.
    teacher: str = "outcomes"
    ranker: Path | None = None
    # The two builds are made with these settings: one of the data before the split, and one of everything.
    # They are not kept, and making them again must not call for a new recommender.
    build_settings: Settings = field(default_factory=Settings)
    earlier_build: Path | None = field(default=None, metadata=DERIVED)
    build: Path | None = field(default=None, metadata=DERIVED)


class Evaluation(TypedDict):
    # The number of held-out users.
    judged: int
    sources: list[Summary]
    stages: list[Summary]


class RecommenderResult(Evaluation):
    options: Summary
    repeats: bool
    catalogue: int
    # By approximate search, the share of the exact answer that it finds.
    search_recall: dict[str, float]
    held_out_from: str


@dataclass(frozen=True)
class RecommendInput:
    recommender: Path
    version: Path
    identity: Path
    ranker: Path | None
    # The live logs, as `workers/features/live.py` describes them.
    live: Path
    # The result of MATCH_LIST, or for PICK an export's folder.
    people: Path
    top: int
    # The sources that are switched off.
    without: list[str]
    policy: Policy = field(default_factory=Policy)


class RecommendResult(TypedDict):
    users: int
    # How many users got no list, by reason.
    empty: dict[str, int]
    opted_out: int
    unmatched: int


@dataclass(frozen=True)
class PickInput:
    lists: RecommendInput
    # What the picks were made from, which the result repeats.
    basis: str
    # The id of the last live event that they allow for.
    last_event: int


class PickResult(TypedDict):
    basis: str
    last_event: int


FIND_SPLIT = Stage(
    "find-split", SplitInput, SplitResult, "workers.recommendations.split", "Checking the events", light=True
)
TRAIN_RECOMMENDER = Stage(
    "train-recommender",
    RecommenderInput,
    RecommenderResult,
    "workers.recommendations.train",
    "Training the recommender",
    reusable=True,
)
RECOMMEND = Stage("recommend", RecommendInput, RecommendResult, "workers.recommendations.lists", "Recommending")
PICK = Stage("pick", PickInput, PickResult, "workers.recommendations.picks", "Choosing each person's picks")

"""The stages that sum up a version's customers, and that turn a rule into a list of people or an audience."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

from workers.core.stages import Stage
from workers.expansion.stages import AudienceResult
from workers.seeds.records import Records
from workers.seeds.stages import PeopleResult


@dataclass(frozen=True)
class SumUpInput:
    records: Records
    identity: Path


class SumUpResult(TypedDict):
    # Of the policy by which sensitive purchases were left out. Under another, the result does not serve.
    policy_digest: str


@dataclass(frozen=True)
class SegmentInput:
    records: Records
    identity: Path
    # As JSON values.
    rule: dict[str, Any]
    # What to call its people.
    title: str = ""
    # Fewer people than this are refused.
    at_least: int = 0
    # The results of SUM_UP_CUSTOMERS and PREPARE_HISTORY.
    summed_up: Path | None = None
    history: Path | None = None
    # What the rule names, by id: files with the keys of seeds and audiences, and the rules of other segments.
    seeds: Mapping[int, Path] = field(default_factory=dict)
    audiences: Mapping[int, Path] = field(default_factory=dict)
    segments: Mapping[int, dict[str, Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class ListSegmentInput:
    segment: SegmentInput
    # With fewer people than this, nobody is listed. A refresh cannot refuse, or the old members would stay.
    smallest_listed: int = 0


class SegmentResult(AudienceResult):
    ranked: int


MODULE = "workers.segments.run"
SUM_UP_CUSTOMERS = Stage("sum-up-customers", SumUpInput, SumUpResult, MODULE, "Summing up the customers", light=True)
FIND_SEGMENT = Stage("find-segment", SegmentInput, PeopleResult, MODULE, "Finding the segment's people", light=True)
LIST_SEGMENT = Stage("list-segment", ListSegmentInput, SegmentResult, MODULE, "Listing the segment", light=True)

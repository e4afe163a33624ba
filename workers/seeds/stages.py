"""The stages that make a list of people: from a file, by a rule, or from who has an item."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NotRequired, TypedDict

from workers.core.manifest import Summary
from workers.core.stages import Stage
from workers.seeds.records import Records


@dataclass(frozen=True)
class MatchInput:
    file: Path
    identity: Path
    # A list with fewer people is refused, and so is one that matches nobody.
    at_least: int
    # What each column holds, in place of the guesses. An empty one is ignored.
    roles: list[str] | None = None


class PeopleResult(TypedDict):
    """How a list's rows became its people, whose keys are in `people.parquet`."""

    rows: int
    matched: int
    unmatched: int
    # Each one's `name`, its `role`, and how many rows it `matched`.
    columns: list[Summary]
    # The headers of the columns with these roles.
    value: NotRequired[str]
    date: NotRequired[str]
    country: NotRequired[str]
    # Of a rule: its name in words, and how many people it found to be unlike.
    rule: NotRequired[str]
    unlike: NotRequired[int]


@dataclass(frozen=True)
class RuleInput:
    records: Records
    # Its name in `RULES`, and an answer to each thing that it asks.
    rule: str
    answers: dict[str, str | int | float | None]


@dataclass(frozen=True)
class LoggedEvent:
    # The keyed hash of their id.
    person: str
    item_id: str
    event: str
    # In UTC.
    at: datetime


@dataclass(frozen=True)
class BuyersInput:
    records: Records
    identity: Path
    item: str
    live_events: list[LoggedEvent]


class BuyersResult(TypedDict):
    matched: int


MATCH_LIST = Stage("match-list", MatchInput, PeopleResult, "workers.seeds.matching", "Matching the list", light=True)
APPLY_RULE = Stage("apply-rule", RuleInput, PeopleResult, "workers.seeds.rules", "Applying a rule")
FIND_BUYERS_AND_BLOCKERS = Stage(
    "find-buyers-and-blockers",
    BuyersInput,
    BuyersResult,
    "workers.seeds.item_exclusions",
    "Finding who has the product, or blocked it",
    light=True,
)

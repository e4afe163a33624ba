"""The search for the users most like one, as a served model."""

from dataclasses import dataclass
from pathlib import Path

from workers.core.served_models import ServedModel
from workers.universe.sensitive.policy import Policy


@dataclass(frozen=True)
class NeighboursSetup:
    build: Path
    policy: Policy


@dataclass(frozen=True)
class NeighboursRequest:
    # Those of one person's user ids.
    keys: list[int]
    count: int


@dataclass(frozen=True)
class NeighboursAnswer:
    # The nearest first. They may be the person's own, or those of people who have been forgotten since the build.
    keys: list[int]


NEIGHBOURS = ServedModel(NeighboursSetup, NeighboursRequest, NeighboursAnswer, "workers.segments.served_neighbours")

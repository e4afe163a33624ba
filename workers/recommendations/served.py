"""The recommender as a served model: what it is loaded from, what it is asked and what it answers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workers.core.manifest import Summary
from workers.core.served_models import ServedModel
from workers.features.log import Live
from workers.universe.sensitive.policy import Policy


@dataclass(frozen=True)
class RecommenderSetup:
    recommender: Path
    version: Path
    # The click ranker to rank with, if any.
    ranker: Path | None
    # Today's, in place of the one that the recommender was trained under.
    policy: Policy


@dataclass(frozen=True)
class RecommendRequest:
    # The user's key, or NOBODY for a stranger.
    user: int
    top: int
    live: list[Live]
    # The recall sources that are switched off.
    without: list[str]
    # In milliseconds since 1970.
    time: int
    context: dict[str, Any]
    explain: bool


@dataclass(frozen=True)
class RecommendAnswer:
    items: list[str]
    scores: list[float]
    why_empty: str | None
    # The items' dense features as float32. Empty unless a click ranker ranked them.
    features: bytes
    # What each stage passed on, if the request asked to explain.
    stages: Summary | None


RECOMMENDER = ServedModel(
    RecommenderSetup, RecommendRequest, RecommendAnswer, "workers.recommendations.served_recommender"
)

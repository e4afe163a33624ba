"""The click ranker as a served model: what it is loaded from, what it is asked and what it answers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workers.core.served_models import ServedModel
from workers.features.log import Live
from workers.universe.sensitive.policy import Policy


@dataclass(frozen=True)
class ScorerSetup:
    ranker: Path
    version: Path
    # Today's, in place of the one that the ranker was trained under.
    policy: Policy


@dataclass(frozen=True)
class ScoreRequest:
    # The user's key, or NOBODY for a stranger.
    user: int
    items: list[str]
    # In milliseconds since 1970.
    time: int
    context: dict[str, Any]
    live: list[Live]
    # The weight of each outcome in the score.
    mix: dict[str, float] | None


@dataclass(frozen=True)
class ScoreAnswer:
    # In the order of the request's items.
    scores: list[float]
    unused_context: list[str]
    # For the request log: the best items, and their dense features as float32.
    logged_items: list[str]
    features: bytes


SCORER = ServedModel(ScorerSetup, ScoreRequest, ScoreAnswer, "workers.clicks.served_scorer")

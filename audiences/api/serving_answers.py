"""The answers of the serving calls."""

from typing import Any

from pydantic import BaseModel, Field

from audiences.clicks.reported_events import REASONS

KNOWN_USER = "Whether the loaded tables have this id, e-mail or phone. If not, only their live events are known."


class ScoreOut(BaseModel):
    request_id: str = Field(description="Send it with this request's impressions and clicks.")
    ranker_id: int = Field(description="The ranker that answered.")
    known_user: bool = Field(description=KNOWN_USER)
    scores: list[float] = Field(description="In the order of `items`.")
    unused_context: list[str] = Field(description="What the ranker does not read.")


class RecommendOut(BaseModel):
    items: list[str] = Field(description="The best first.")
    scores: list[float]
    request_id: str | None = Field(description="Null unless a click ranker ranked the list.")
    ranker_id: int | None
    known_user: bool = Field(description=KNOWN_USER)
    why_empty: str | None = Field(description="Null unless there are no items.")
    stages: dict[str, Any] | None = Field(None, description="Only with `explain`.")


class NotCounted(BaseModel):
    index: int = Field(description="Its place in `events`, from 0.")
    reason: str = Field(json_schema_extra={"enum": list(REASONS)})
    detail: str


class EventsOut(BaseModel):
    received: int
    unknown_events: list[str] = Field(description="Names with no meaning set, which count as interest.")
    unknown_users: list[str] = Field(description="Those whom the loaded tables lack. Each is taken for a newcomer.")
    unchecked_users: list[str] = Field(
        description="E-mails and phones that were taken for plain ids, since looking them up needs the contacts right."
    )
    not_counted: list[NotCounted] = Field(
        description="Events that count neither in an A/B test nor as outcomes for the next ranker. They are stored."
    )

"""What a shop or app calls on each page view."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from django.conf import settings
from django.utils import timezone
from ninja import Router
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, FiniteFloat, StrictBool, StringConstraints

from audiences.api.serving_answers import EventsOut, RecommendOut, ScoreOut
from audiences.api.throttling import AccountThrottle
from audiences.clicks import reported_events, serving
from audiences.clicks.state import served_universe
from audiences.core.accounts.requests import Request
from audiences.recommendations.serving import recommend
from audiences.serving.contact_ids import is_hidden
from audiences.serving.models import LiveEvent
from audiences.serving.visitors import Visitor
from workers.reading.events import event_name
from workers.reading.layout import plain_name
from workers.recommendations import MAX_TOP

router = Router(tags=["Serving"], throttle=AccountThrottle("serving", settings.SERVING_RATE))
MAX_ITEMS = 1000
MAX_EVENTS = 1000
MAX_EVENT_NAME = 60
CLOCK_SKEW = timedelta(minutes=5)


def _named_as_columns(context: dict[str, Any]) -> dict[str, Any]:
    """Name each value as a file's column would be: `Device` and `context_device` both become `context_device`."""
    return {f"context_{plain_name(name).removeprefix('context_')}": value for name, value in context.items()}


def _in_utc(moment: datetime) -> datetime:
    if not 1971 <= moment.year <= 2080:
        raise ValueError("its year must be from 1971 to 2080")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _not_in_future(moment: datetime) -> datetime:
    if moment > timezone.now() + CLOCK_SKEW:
        raise ValueError("it is in the future. A time with no zone is taken as UTC")
    return moment


def _standard_event_name(name: str) -> str:
    return event_name(name)[:MAX_EVENT_NAME]


def _blank_if_null(given: str | None) -> str:
    return given or ""


def text(longest: int, shortest: int = 1) -> StringConstraints:
    """Trimmed text with no NUL character, which PostgreSQL cannot store."""
    return StringConstraints(strip_whitespace=True, min_length=shortest, max_length=longest, pattern=r"^[^\x00]*$")


Id = Annotated[str, text(200)]
Moment = Annotated[datetime, AfterValidator(_in_utc)]
ContextName = Annotated[str, text(60)]
ContextValue = Annotated[str, text(200, shortest=0), Field(strict=True)] | StrictBool | FiniteFloat | None
Context = Annotated[dict[ContextName, ContextValue], Field(max_length=30), AfterValidator(_named_as_columns)]
RequestId = Annotated[str, text(64, shortest=0)]


class RequestBody(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


def example(**body: Any) -> ConfigDict:
    """What the API reference fills in. Left to itself it invents a value for every field, and those are refused."""
    return ConfigDict(json_schema_extra={"example": body})


class ScoreIn(RequestBody):
    model_config = example(user_id="C00007", items=["SKU1", "SKU2"], context={"device": "phone"})

    user_id: Id
    items: list[Id] = Field(min_length=1, max_length=MAX_ITEMS)
    context: Context = {}
    timestamp: Moment | None = Field(None, description="By default, now.")
    mix: dict[Id, Annotated[float, Field(ge=-1e6, le=1e6)]] | None = Field(
        None, description="Weights for click, like, complete and convert."
    )
    ranker_id: int | None = Field(None, ge=1, lt=2**63, description="By default, the one that serves this user.")


class RecommendIn(RequestBody):
    model_config = example(user_id="C00007", top=10)

    user_id: Id
    top: int = Field(20, ge=1, le=MAX_TOP)
    context: Context = {}
    explain: bool = Field(False, description="Also say what each stage passed on. Such a request is not logged.")


class EventIn(RequestBody):
    user_id: Id
    item_id: Id
    event: Annotated[str, text(MAX_EVENT_NAME), AfterValidator(_standard_event_name)]
    timestamp: Annotated[Moment, AfterValidator(_not_in_future)] | None = None
    request_id: Annotated[RequestId | None, AfterValidator(_blank_if_null)] = Field(
        "", description="Of the scoring or recommendation that led to it."
    )
    dwell_seconds: FiniteFloat | None = None
    context: Context = {}


class EventsIn(RequestBody):
    model_config = example(events=[{"user_id": "a-visitor", "item_id": "SKU1", "event": "view"}])

    events: list[EventIn] = Field(min_length=1, max_length=MAX_EVENTS)


@router.post("/universes/{int:pk}/score", response=ScoreOut)
def score_items(request: Request, pk: int, asked: ScoreIn) -> Any:
    """`scores` are in the order of `items`."""
    universe = served_universe(request.user, pk)
    hidden = is_hidden(request.user, universe, asked.user_id)
    visitor = Visitor.of(universe, asked.user_id, before=asked.timestamp, hidden=hidden)
    return serving.score(universe, visitor, asked.items, asked.context, asked.timestamp, asked.mix, asked.ranker_id)


@router.post("/universes/{int:pk}/recommend", response=RecommendOut, exclude_unset=True)
def recommend_items(request: Request, pk: int, asked: RecommendIn) -> Any:
    """`items` come best first. There is a `request_id` when a click ranker ranked them."""
    universe = served_universe(request.user, pk)
    hidden = is_hidden(request.user, universe, asked.user_id)
    return recommend(universe, asked.user_id, asked.top, asked.context, explain=asked.explain, hidden=hidden)


@router.post("/universes/{int:pk}/live-events", response=EventsOut)
def add_events(request: Request, pk: int, sent: EventsIn) -> Any:
    """All are stored, or none. The answer says which will not count, and why."""
    universe = served_universe(request.user, pk)
    now = timezone.now()
    events = [
        LiveEvent(universe=universe, at=event.timestamp or now, **event.model_dump(exclude={"user_id", "timestamp"}))
        for event in sent.events
    ]
    user_ids = [event.user_id for event in sent.events]
    return reported_events.receive(request.user, universe, user_ids, events)

from datetime import datetime
from typing import Any

from ninja import Field, Router, Schema
from ninja.pagination import paginate

from audiences.api.core import takes, valid
from audiences.api.schemas import DependentsOut, JobOut
from audiences.clicks import lifecycle
from audiences.clicks.forms import TrainForm, TrialForm
from audiences.clicks.lifecycle import own_ranker
from audiences.clicks.models import Ranker, Trial
from audiences.clicks.trials import outcome_of
from audiences.core.accounts.requests import Request
from audiences.recommendations.serving import warm_up_for
from audiences.universes import access
from audiences.upkeep.deleting.dependents import dependents_of

router = Router(tags=["Rankers"])


class RankerOut(Schema):
    id: int
    universe_id: int
    model: str
    options: dict[str, Any]
    created_at: datetime
    promoted: bool
    summary: dict[str, Any] = Field(alias="folder.summary")

    @staticmethod
    def resolve_promoted(ranker: Ranker) -> bool:
        return Ranker.promoted(ranker.universe) == ranker


class TrialOut(Schema):
    id: int
    champion_id: int | None = Field(description="Null once that ranker is deleted.")
    challenger_id: int | None
    champion_name: str
    challenger_name: str
    share: float
    created_at: datetime
    ended_at: datetime | None
    result: dict[str, Any]

    @staticmethod
    def resolve_result(trial: Trial) -> dict[str, Any]:
        return outcome_of(trial)


@router.get("/universes/{int:pk}/rankers", response=list[RankerOut])
@paginate
def list_rankers(request: Request, pk: int) -> Any:
    return access.universe(request.user, pk, "view").rankers.all()


@router.post("/universes/{int:pk}/rankers", response=JobOut, openapi_extra=takes(TrainForm))
def train_ranker(request: Request, pk: int) -> Any:
    universe = access.universe(request.user, pk, "load")
    return valid(TrainForm, request).start(request.user, universe)


@router.get("/rankers/{int:pk}", response=RankerOut)
def get_ranker(request: Request, pk: int) -> Any:
    return own_ranker(request.user, pk, "view")


@router.get("/rankers/{int:pk}/dependents", response=list[DependentsOut])
def list_ranker_dependents(request: Request, pk: int) -> Any:
    """What a delete would affect."""
    return dependents_of(own_ranker(request.user, pk, "view"), request.user)


@router.delete("/rankers/{int:pk}")
def delete_ranker(request: Request, pk: int) -> Any:
    """Its A/B tests keep their results."""
    lifecycle.delete(own_ranker(request.user, pk), request.user)


@router.post("/rankers/{int:pk}/promote", response=RankerOut)
def promote_ranker(request: Request, pk: int) -> Any:
    """Answers once the ranker has started. If it cannot, the one that serves stays."""
    ranker = own_ranker(request.user, pk)
    lifecycle.promote(ranker, request.user)
    warm_up_for(ranker)
    return ranker


@router.post("/universes/{int:pk}/rollback", response=RankerOut)
def roll_back(request: Request, pk: int) -> Any:
    universe = access.universe(request.user, pk, "load")
    ranker = lifecycle.roll_back(universe, request.user)
    warm_up_for(ranker)
    return ranker


@router.post("/rankers/{int:pk}/trial", response=TrialOut, openapi_extra=takes(TrialForm))
def start_trial(request: Request, pk: int) -> Any:
    """An A/B test of this ranker against the one that serves."""
    ranker = own_ranker(request.user, pk)
    form = valid(TrialForm, request)
    trial = lifecycle.start_trial(ranker, form.share, request.user)
    warm_up_for(ranker)
    return trial


@router.get("/universes/{int:pk}/trials", response=list[TrialOut])
@paginate
def list_trials(request: Request, pk: int) -> Any:
    return access.universe(request.user, pk, "view").trials.all()


@router.post("/universes/{int:pk}/trials/end", response=TrialOut | None)
def end_trial(request: Request, pk: int) -> Any:
    """The test with its final result, or null if none was running."""
    universe = access.universe(request.user, pk, "load")
    return lifecycle.end_trial(universe, request.user)

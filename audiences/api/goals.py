"""The goals that a new audience can start from."""

from typing import Any

from ninja import Router

from audiences.api.core import takes, valid
from audiences.api.schemas import JobOut
from audiences.core.accounts.requests import Request
from audiences.goals.forms import BestCustomersForm, WinBackForm
from audiences.goals.goals import goals_in
from audiences.universes import access

router = Router(tags=["Goals"])


@router.get("/{int:pk}/goals")
def list_goals(request: Request, pk: int) -> Any:
    """Each goal, with the `api` address to post to, and `why_not` if this universe cannot support it yet."""
    return goals_in(access.universe(request.user, pk, "view"))


@router.post("/{int:pk}/goals/best-customers", response=JobOut, openapi_extra=takes(BestCustomersForm))
def best_customers_audience(request: Request, pk: int) -> Any:
    """An audience of those most like the top spenders."""
    return valid(BestCustomersForm, request, request.user, access.universe(request.user, pk, "view")).start()


@router.get("/{int:pk}/goals/win-back", openapi_extra=takes(WinBackForm, in_query=True))
def count_win_back(request: Request, pk: int) -> Any:
    """The segment's `rule`, `sentence` and `people`, and the shop's `usual_gap` between orders, in days."""
    return valid(WinBackForm, request, request.user, access.universe(request.user, pk, "view")).count()


@router.post("/{int:pk}/goals/win-back", response=JobOut, openapi_extra=takes(WinBackForm))
def win_back_audience(request: Request, pk: int) -> Any:
    """A segment of valuable customers who have gone quiet. By default, `days` follows the shop's own rhythm."""
    return valid(WinBackForm, request, request.user, access.universe(request.user, pk, "view")).start()

"""What campaigns have added, over all finished tests."""

from typing import Any

from ninja import Router, Schema

from audiences.api.core import takes, valid
from audiences.api.schemas import Named
from audiences.core.accounts.requests import Request
from audiences.lift.results import Results, ResultsForm

router = Router(tags=["Exports and tests"])


class EstimateOut(Schema):
    value: float
    low: float
    high: float


class TotalOut(Schema):
    universe: Named
    currency: str | None
    tests: list[Named]
    verdicts: dict[str, int]
    revenue: EstimateOut
    extra_conversions: float
    cost: float | None
    return_on_spend: EstimateOut | None


class NotCountedOut(Named):
    why: str
    cost: float | None


class ResultsOut(Schema):
    campaigns: list[TotalOut]
    overall: list[TotalOut]
    not_counted: list[NotCountedOut]


@router.get("/results", response=ResultsOut, openapi_extra=takes(ResultsForm, in_query=True))
def get_results(request: Request) -> Any:
    """Extra revenue by universe and currency. Each of `overall` covers the campaigns, so never add it to them."""
    results = Results.of(valid(ResultsForm, request, request.user).tests())
    not_counted = [
        {"id": test.pk, "name": test.name, "why": why, "cost": test.headline.get("cost")}
        for test, why in results.not_counted
    ]
    return {"campaigns": results.campaigns, "overall": results.overall, "not_counted": not_counted}

"""The page that asks for an audience of those who are likely to act."""

from django.http import HttpResponse
from django.shortcuts import render

from audiences.core.accounts.requests import Request
from audiences.pages.again import refilled
from audiences.pages.common import follow, submitted
from audiences.predictions.forms import PredictForm, default_name
from audiences.universes import access


def new_prediction(request: Request, pk: int) -> HttpResponse:
    form = PredictForm(access.universe(request.user, pk, "view"), request.user, **submitted(request))
    form.initial.update(request.GET.dict(), value=request.GET.get("value") == "True")
    if form.is_valid():
        return follow(form.start())
    typed = refilled(request, form, "predict").initial
    # A name that nobody typed must go on following the event and the days.
    if typed.get("event") and typed.get("days") and typed.get("name") == default_name(typed):
        form.initial = {**typed, "name": ""}
    return render(request, "predictions/new.html", {"form": form})

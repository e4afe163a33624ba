from django.http import HttpResponse
from django.shortcuts import render

from audiences.accounts import access
from audiences.jobs.views import follow
from audiences.pages import Request, submitted
from audiences.predictions.forms import PredictForm


def new_prediction(request: Request, pk: int) -> HttpResponse:
    form = PredictForm(access.universe(request.user, pk, "view"), request.user, **submitted(request))
    form.initial.update(request.GET.dict(), value=request.GET.get("value") == "True")
    return follow(form.start()) if form.is_valid() else render(request, "predictions/new.html", {"form": form})

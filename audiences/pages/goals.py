"""The page that asks what a new audience is for, and the pages of the goals that have no other."""

import json

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from audiences.core.accounts.requests import Request
from audiences.goals.forms import BestCustomersForm, WinBackForm
from audiences.goals.goals import GOALS, goals_in
from audiences.pages.again import refilled
from audiences.pages.common import follow, submitted
from audiences.recommendations.forms import ItemAudienceForm
from audiences.seeds.forms import SeedForm
from audiences.universes import access
from audiences.universes.models import Universe
from workers.core.errors import BadInput


def new_audience(request: Request) -> HttpResponse:
    form = SeedForm(request.user, **submitted(request))
    if form.is_valid():
        return follow(form.start())
    universe = _chosen_universe(request)
    context = {
        "form": form,
        "universe": universe,
        "universes": access.universes(request.user),
        "goals": goals_in(universe) if universe else [],
    }
    return render(request, "goals/new.html", context)


def _chosen_universe(request: Request) -> Universe | None:
    """The one in `?universe=`. By default, a shop's own comes before the demo, and a built one before the rest."""
    universes = access.universes(request.user)
    number = request.GET.get("universe", "")
    if number.isdecimal() and len(number) < 10:
        return get_object_or_404(universes, pk=int(number))
    return min(universes, key=lambda universe: (universe.is_demo, not universe.build_id), default=None)


def best_customers(request: Request, pk: int) -> HttpResponse:
    universe = access.universe(request.user, pk, "view")
    if GOALS["best-customers"].why_not(universe):
        return _back_to_goals(universe)
    form = BestCustomersForm(request.user, universe, **submitted(request))
    if form.is_valid():
        return follow(form.start())
    typed = refilled(request, form, "expand").initial
    # A name that nobody typed must go on following the share and the days.
    if "percent" in typed and typed["name"] == form.default_name(typed):
        form.initial = {**typed, "name": ""}
    return render(request, "goals/best_customers.html", {"form": form})


def win_back(request: Request, pk: int) -> HttpResponse:
    universe = access.universe(request.user, pk, "view")
    if GOALS["win-back"].why_not(universe):
        return _back_to_goals(universe)
    form = WinBackForm(request.user, universe, **submitted(request))
    if form.is_valid() and "in_builder" in request.POST:
        query = {"rule": json.dumps(form.rule()), "name": form.cleaned_data["name"]}
        return redirect(reverse("new-segment", args=[pk], query=query))
    if form.is_valid():
        try:
            return follow(form.start())
        except BadInput as error:
            form.add_error(None, str(error))
    return render(request, "goals/win_back.html", {"form": form})


def count_win_back(request: Request, pk: int) -> HttpResponse:
    try:
        form = WinBackForm(request.user, access.universe(request.user, pk, "view"), data=request.GET)
        text = form.count()["text"] if form.is_valid() else "Fill in the numbers to see how many people they pick."
    except BadInput as error:
        text = str(error)
    return HttpResponse(text, content_type="text/plain; charset=utf-8")


def launch(request: Request, pk: int) -> HttpResponse:
    universe = access.universe(request.user, pk, "view")
    if GOALS["launch"].why_not(universe):
        return _back_to_goals(universe)
    form = ItemAudienceForm(universe, **submitted(request))
    if form.is_valid():
        return follow(form.start(request.user))
    return render(request, "goals/launch.html", {"form": refilled(request, form, "expand")})


def _back_to_goals(universe: Universe) -> HttpResponse:
    """That page says why a goal cannot be had."""
    return redirect(reverse("new-audience", query={"universe": universe.pk}))

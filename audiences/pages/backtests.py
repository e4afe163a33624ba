"""The pages that start and show a backtest."""

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from audiences.backtests.forms import BacktestForm
from audiences.backtests.models import Backtest
from audiences.core.accounts.requests import Request
from audiences.expansions import handover
from audiences.pages.again import refilled
from audiences.pages.common import follow, submitted
from audiences.seeds.models import Seed
from audiences.universes import access


def new_backtest(request: Request, pk: int) -> HttpResponse:
    seed = get_object_or_404(access.visible(request.user, Seed), pk=pk)
    form = BacktestForm(**submitted(request))
    if form.is_valid():
        return follow(form.start(request.user, seed))
    earlier = access.visible(request.user, Backtest).filter(seed=seed).select_related("folder")
    context = {
        "seed": seed,
        "form": refilled(request, form, "backtest", "dated-backtest"),
        "has_dates": seed.universe.built_version.has_timestamps(),
        "earlier": earlier[:20],
    }
    return render(request, "backtests/new.html", context)


def show_backtest(request: Request, pk: int) -> HttpResponse:
    backtest = get_object_or_404(access.visible(request.user, Backtest), pk=pk)
    context = {
        "backtest": backtest,
        "seed": handover.visible_seed(request.user, backtest.seed),
        "results": backtest.results(),
    }
    return render(request, "backtests/backtest.html", context)

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from audiences.accounts import access
from audiences.backtests.tasks import kind_of_backtest
from audiences.jobs.again import refilled
from audiences.jobs.submit import submit
from audiences.jobs.views import follow
from audiences.models import Account, Job, Seed
from audiences.pages import Request, submitted


class BacktestForm(forms.Form):
    after = forms.DateField(
        label="Hide everything from this day on",
        required=False,
        widget=forms.DateInput({"type": "date"}),
        help_text="Optional. It takes as long as a build, since the vectors are made again without those days.",
    )

    def start(self, account: Account, seed: Seed) -> Job:
        after = self.cleaned_data["after"] and self.cleaned_data["after"].isoformat()
        return submit(
            kind_of_backtest(after),
            f"Backtest of {seed}",
            account,
            seed.universe,
            on_behalf_of=seed,
            seed=seed.pk,
            after=after,
        )


def new_backtest(request: Request, pk: int) -> HttpResponse:
    seed, form = get_object_or_404(access.seeds(request.user), pk=pk), BacktestForm(**submitted(request))
    if form.is_valid():
        return follow(form.start(request.user, seed))
    earlier = access.backtests(request.user).filter(seed=seed).select_related("folder")
    context = {
        "seed": seed,
        "form": refilled(request, form, "backtest", "dated-backtest"),
        "has_dates": seed.universe.built_version.has_timestamps(),
        "earlier": earlier[:20],
    }
    return render(request, "backtests/new.html", context)


def show_backtest(request: Request, pk: int) -> HttpResponse:
    backtest = get_object_or_404(access.backtests(request.user), pk=pk)
    context = {"backtest": backtest, "seed": access.seed_of(request.user, backtest), "results": backtest.results()}
    return render(request, "backtests/backtest.html", context)

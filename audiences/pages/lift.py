"""The results of all lift tests, and the pages on which one is measured, ended and printed."""

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from audiences.core.accounts.requests import Request
from audiences.expansions.models import Audience
from audiences.lift.forms import ResultForm
from audiences.lift.models import LiftTest
from audiences.lift.results import PERIODS, Results, ResultsForm
from audiences.pages.again import refilled
from audiences.pages.common import follow, page_of, submitted
from audiences.universes import access
from workers.core.manifest import Summary

LEFT_OUT = {
    "not_in_test": "by people who are not in the test",
    "undated": "with no date",
    "outside_window": "outside the window",
    "before_joining": "from before a refresh brought the person into the test",
}


def show_results(request: Request) -> HttpResponse:
    form = ResultsForm(request.user, data=request.GET)
    form.full_clean()  # A period that makes no sense is ignored.
    tests = form.tests()
    context = {
        "results": Results.of(tests),
        "page": page_of(request, tests),
        "periods": PERIODS,
        "days": form.cleaned_data.get("days"),
    }
    return render(request, "lift/results.html", context)


def show_summary(request: Request, pk: int) -> HttpResponse:
    lift_test = get_object_or_404(access.visible(request.user, LiftTest), pk=pk)
    control = lift_test.assigned()["control"]
    context = {
        "lift_test": lift_test,
        "control": control.sum(),
        "treated": (~control).sum(),
        "result": lift_test.headline,
        "currency": lift_test.currency,
    }
    return render(request, "lift/summary.html", context)


def show_lift_test(request: Request, pk: int) -> HttpResponse:
    lift_test = get_object_or_404(access.visible(request.user, LiftTest), pk=pk)
    form = refilled(request, ResultForm(lift_test, **submitted(request)), "measure")
    if form.is_valid():
        return follow(form.measure(request.user))
    control = lift_test.assigned()["control"]
    result = lift_test.shown_result
    context = {
        "lift_test": lift_test,
        "form": form,
        "control": control.sum(),
        "treated": (~control).sum(),
        "day": min((timezone.localdate() - lift_test.first_day).days + 1, lift_test.days),
        "result": result,
        "currency": result.get("currency") or lift_test.universe.currency,
        "left_out": _left_out(result.get("receipt") or {}),
        "waiting": access.jobs(request.user).filter(pk__in=lift_test.waiting_jobs()).first(),
        "audience": access.visible(request.user, Audience).filter(lift_tests=lift_test).first(),
    }
    return render(request, "lift/lift_test.html", context)


def _left_out(receipt: Summary) -> list[tuple[int, str]]:
    counts = receipt.get("left_out", {})
    return [(counts[reason], words) for reason, words in LEFT_OUT.items() if reason in counts]


@require_POST
def end_lift_test(request: Request, pk: int) -> HttpResponse:
    lift_test = get_object_or_404(access.visible(request.user, LiftTest), pk=pk)
    lift_test.end()
    return redirect(lift_test)

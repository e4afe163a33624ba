from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from audiences.accounts import access
from audiences.jobs.again import refilled
from audiences.jobs.views import follow
from audiences.pages import Request, submitted
from audiences.proof.forms import ResultForm
from workers.manifest import Summary

LEFT_OUT = {
    "not_in_test": "by people who are not in the test",
    "undated": "with no date",
    "outside_window": "outside the window",
    "before_joining": "from before a refresh brought the person into the test",
}


def show_experiment(request: Request, pk: int) -> HttpResponse:
    experiment = get_object_or_404(access.experiments(request.user), pk=pk)
    form = refilled(request, ResultForm(experiment, **submitted(request)), "measure")
    if form.is_valid():
        return follow(form.measure(request.user))
    control = experiment.assigned()["control"]
    result = experiment.shown_result
    context = {
        "experiment": experiment,
        "form": form,
        "control": control.sum(),
        "treated": (~control).sum(),
        "day": min((timezone.localdate() - experiment.first_day).days + 1, experiment.days),
        "result": result,
        "currency": result.get("currency") or experiment.universe.currency,
        "left_out": _left_out(result.get("receipt") or {}),
        "waiting": access.jobs(request.user).filter(pk__in=experiment.waiting_jobs()).first(),
        "audience": access.audiences(request.user).filter(experiments=experiment).first(),
    }
    return render(request, "proof/experiment.html", context)


def _left_out(receipt: Summary) -> list[tuple[int, str]]:
    counts = receipt.get("left_out", {})
    return [(counts[reason], words) for reason, words in LEFT_OUT.items() if reason in counts]


@require_POST
def end_experiment(request: Request, pk: int) -> HttpResponse:
    experiment = get_object_or_404(access.experiments(request.user), pk=pk)
    experiment.end()
    return redirect(experiment)

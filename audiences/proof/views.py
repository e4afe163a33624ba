from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from audiences.accounts import access
from audiences.jobs.again import refilled
from audiences.jobs.views import follow
from audiences.pages import Request, submitted
from audiences.proof.forms import ResultForm


def show_experiment(request: Request, pk: int) -> HttpResponse:
    experiment = get_object_or_404(access.experiments(request.user), pk=pk)
    form = refilled(request, ResultForm(experiment, **submitted(request)), "measure")
    if form.is_valid():
        return follow(form.measure(request.user))
    control = experiment.assigned()["control"]
    context = {"experiment": experiment, "form": form, "control": control.sum(), "treated": (~control).sum()}
    return render(request, "proof/experiment.html", {**context, "result": experiment.result})


@require_POST
def end_experiment(request: Request, pk: int) -> HttpResponse:
    experiment = get_object_or_404(access.experiments(request.user), pk=pk)
    experiment.end()
    return redirect(experiment)

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from audiences.clicks import lifecycle
from audiences.clicks.forms import TrainForm, TrialForm
from audiences.clicks.lifecycle import own_ranker
from audiences.clicks.models import Ranker
from audiences.clicks.trials import outcome_of
from audiences.core.accounts.requests import Request
from audiences.core.forms import first_error
from audiences.core.jobs.models import Job
from audiences.pages.again import refilled
from audiences.pages.common import follow, submitted
from audiences.pages.deleting import confirm_delete
from audiences.recommendations.serving import warm_up_for
from audiences.universes import access
from workers.clicks import MEMBER_TITLES
from workers.core.errors import BadInput

MAX_LISTED = 50


def list_rankers(request: Request, pk: int) -> HttpResponse:
    universe = access.universe(request.user, pk, "view")
    rankers = list(universe.rankers.select_related("folder", "account")[:MAX_LISTED])
    trials = universe.trials.select_related("champion", "challenger")
    context = {
        "universe": universe,
        "rankers": rankers,
        "promoted": Ranker.promoted(universe),
        "previous": Ranker.previous(universe),
        "running": next((trial for trial in trials if not trial.ended_at), None),
        "logs_from": timezone.now() - timedelta(days=settings.LOG_DAYS),
        # Rankers that were judged on different periods cannot be compared.
        "periods": len({ranker.folder.summary["data"]["test_from"] for ranker in rankers}),
        "trials": [(trial, outcome_of(trial)) for trial in trials],
        "under_way": access.jobs(request.user).filter(universe=universe, kind="train", status__in=Job.ACTIVE),
        "rights": access.rights(request.user, universe),
    }
    return render(request, "clicks/list.html", context)


def train_ranker(request: Request, pk: int) -> HttpResponse:
    universe = access.universe(request.user, pk, "load")
    form = TrainForm(**submitted(request))
    if form.is_valid():
        return follow(form.start(request.user, universe))
    return render(request, "clicks/train.html", {"universe": universe, "form": refilled(request, form, "train")})


def show_ranker(request: Request, pk: int) -> HttpResponse:
    ranker = own_ranker(request.user, pk, "view")
    judged = ranker.folder.summary
    running = ranker.universe.trials.filter(ended_at=None).first()
    context = {
        "ranker": ranker,
        "judged": judged,
        "curves": [(MEMBER_TITLES[name], points) for name, points in judged["curves"].items()],
        "members": [(MEMBER_TITLES[name], weight) for name, weight in judged["weights"].items()],
        "is_promoted": Ranker.promoted(ranker.universe) == ranker,
        "is_serving": ranker.is_serving(),
        "trial": TrialForm(),
        "running": running,
        "rights": access.rights(request.user, ranker.universe),
    }
    return render(request, "clicks/ranker.html", context)


@contextmanager
def _refusal_as_message(request: Request) -> Iterator[None]:
    """Show a BadInput as an error message on the next page."""
    try:
        yield
    except BadInput as error:
        messages.error(request, str(error))


@require_POST
def promote_ranker(request: Request, pk: int) -> HttpResponse:
    ranker = own_ranker(request.user, pk)
    with _refusal_as_message(request):
        lifecycle.promote(ranker, request.user)
        warm_up_for(ranker)
        messages.success(request, f"{ranker} serves now.")
    return redirect("rankers", ranker.universe_id)


@require_POST
def roll_back(request: Request, pk: int) -> HttpResponse:
    universe = access.universe(request.user, pk, "load")
    with _refusal_as_message(request):
        ranker = lifecycle.roll_back(universe, request.user)
        warm_up_for(ranker)
        messages.success(request, f"{ranker} serves again.")
    return redirect("rankers", pk)


@require_POST
def start_trial(request: Request, pk: int) -> HttpResponse:
    ranker = own_ranker(request.user, pk)
    form = TrialForm(request.POST)
    with _refusal_as_message(request):
        if not form.is_valid():
            raise BadInput(first_error(form))
        trial = lifecycle.start_trial(ranker, form.share, request.user)
        warm_up_for(ranker)
        messages.success(request, f"{ranker} serves {trial.share:.0%} of people.")
    return redirect("rankers", ranker.universe_id)


@require_POST
def end_trial(request: Request, pk: int) -> HttpResponse:
    universe = access.universe(request.user, pk, "load")
    trial = lifecycle.end_trial(universe, request.user)
    if trial:
        messages.success(request, f"The test has ended: {trial.result['verdict']}. {trial.champion} serves everyone.")
    else:
        messages.error(request, "No test is running.")
    return redirect("rankers", pk)


def delete_ranker(request: Request, pk: int) -> HttpResponse:
    ranker = own_ranker(request.user, pk)
    if request.method != "POST":
        return confirm_delete(request, ranker)
    with _refusal_as_message(request):
        name = str(ranker)
        lifecycle.delete(ranker, request.user)
        messages.success(request, f"Deleted {name}.")
    return redirect("rankers", ranker.universe_id)

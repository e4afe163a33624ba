from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from audiences.clicks.models import Ranker
from audiences.core.accounts.requests import Request
from audiences.core.forms import first_error
from audiences.core.jobs.models import Job
from audiences.pages.again import refilled
from audiences.pages.common import follow
from audiences.recommendations import serving
from audiences.recommendations.forms import ItemAudienceForm, PrepareForm
from audiences.recommendations.models import Recommender
from audiences.serving.contact_ids import is_hidden
from audiences.universes import access
from audiences.universes.models import Universe
from workers.core.manifest import Summary
from workers.exports.naming import named
from workers.recommendations import SOURCES
from workers.recommendations.example import some_user

TOP = 12
MAX_ID_LENGTH = 200
STEP_TITLES = {"Recall": "Gather", "Pre-rank": "Shortlist", "Re-rank": "Tidy up"}


def show_recommendations(request: Request, pk: int, item: ItemAudienceForm | None = None) -> HttpResponse:
    universe = access.universe(request.user, pk, "view")
    recommender = serving.recommender_of(universe)
    rights = access.rights(request.user, universe)
    jobs = access.jobs(request.user).filter(universe=universe, kind="prepare")
    context: dict[str, Any] = {
        "universe": universe,
        "recommender": recommender,
        "judged": _in_plain_words(recommender.folder.summary) if recommender else None,
        "rights": rights,
        "prepare": refilled(request, PrepareForm(universe), "prepare"),
        "item": item or refilled(request, ItemAudienceForm(universe), "expand"),
        "under_way": jobs.filter(status__in=Job.ACTIVE).first(),
        "failed": _standing_failure(jobs.first(), recommender),
    }
    if recommender and "serve" in rights:
        context |= _one_user(request, universe)
        if not context["user_id"]:
            ranker = Ranker.promoted(universe) if recommender.options["click_ranker"] else None
            serving.process_of(universe, recommender, ranker).warm_up()
    return render(request, "recommendations/recommendations.html", context)


def _in_plain_words(judged: Summary) -> Summary:
    """A recommender's figures, with the page's titles in place of the stored ones."""
    sources = [{**source, "title": SOURCES[source["name"]].title} for source in judged["sources"]]
    stages = [{**stage, "title": STEP_TITLES.get(stage["title"], stage["title"])} for stage in judged["stages"]]
    return {**judged, "sources": sources, "stages": stages}


def _standing_failure(latest: Job | None, recommender: Recommender | None) -> Job | None:
    """The latest training, if it failed and no recommender has been trained since."""
    if not latest or latest.status not in (Job.Status.FAILED, Job.Status.ERRORED):
        return None
    if recommender and recommender.trained_at > latest.created_at:
        return None
    return latest


def _one_user(request: Request, universe: Universe) -> dict[str, Any]:
    """The page's context for the user who was asked about. `user_id` is blank if there is none."""
    if "anyone" in request.POST:
        return _random_user(request, universe)
    # By POST, so that no id is left in a browser's history or a proxy's log.
    typed = request.POST.get("user_id", "").replace("\0", "").strip()[:MAX_ID_LENGTH]
    if not typed:
        return {"user_id": ""}
    try:
        hidden = is_hidden(request.user, universe, typed)
    except PermissionDenied as refusal:
        messages.error(request, str(refusal))
        return {"user_id": ""}
    return {"user_id": typed, "typed": typed, **_explained(universe, typed, hidden)}


def _random_user(request: Request, universe: Universe) -> dict[str, Any]:
    access.require(request.user, "export", universe)
    identity = universe.identity.path
    user = some_user(universe.latest_version.folder.path, identity)
    if user.is_empty():
        return {"user_id": ""}
    user_id = named(user, identity, "ids")["user_id"].item()
    shown_as = named(user, identity, access.shown(request.user, universe))["user_id"].item()
    # The search box is filled only with an id that this account may see.
    typed = user_id if user_id == shown_as else ""
    return {"user_id": shown_as, "typed": typed, **_explained(universe, user_id)}


def _explained(universe: Universe, user_id: str, hidden: bool = False) -> dict[str, Any]:
    answer = serving.recommend(universe, user_id, TOP, context={}, explain=True, hidden=hidden)
    return {
        "stages": answer["stages"],
        "is_user": answer["known_user"],
        "why_empty": answer["why_empty"],
        "ranker": Ranker.objects.filter(pk=answer["ranker_id"]).first(),
    }


@require_POST
def prepare_recommender(request: Request, pk: int) -> HttpResponse:
    universe = access.universe(request.user, pk, "load")
    form = PrepareForm(universe, data=request.POST)
    if form.is_valid():
        return follow(form.start(request.user))
    messages.error(request, first_error(form))
    return redirect("recommendations", pk)


@require_POST
def item_audience(request: Request, pk: int) -> HttpResponse:
    universe = access.universe(request.user, pk, "view")
    form = ItemAudienceForm(universe, data=request.POST)
    if form.is_valid():
        return follow(form.start(request.user))
    return show_recommendations(request, pk, form)

"""The pages that list, show, refresh and delete audiences."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from audiences.core.accounts.requests import Request
from audiences.core.jobs.models import Job
from audiences.expansions import handover
from audiences.expansions.forms import RefreshForm
from audiences.expansions.models import Audience
from audiences.expansions.overlap import OverlapForm
from audiences.expansions.tasks import start_group_seed, start_refresh
from audiences.exports.forms import ExportForm
from audiences.exports.money import MoneyForm
from audiences.exports.plan import Plan
from audiences.lift.models import LiftTest
from audiences.pages.common import follow, page_of
from audiences.pages.deleting import confirm_delete
from audiences.universes import access
from audiences.upkeep.deleting.dependents import delete_work
from audiences.upkeep.schedules.models import Schedule
from audiences.upkeep.schedules.stuck import stuck_refresh
from workers.core.errors import BadInput
from workers.core.manifest import Summary
from workers.exports.naming import Shown
from workers.exports.size import Size

MAX_CHANGES_SHOWN = 50


def list_audiences(request: Request) -> HttpResponse:
    audiences = access.visible(request.user, Audience).select_related("universe", "account", "folder", "seed")
    if search := request.GET.get("q", "").replace("\0", "").strip():
        audiences = audiences.filter(name__icontains=search)
    context = {
        "page": page_of(request, audiences),
        "search": search,
        "under_way": access.jobs(request.user).filter(kind__in=("expand", "predict"), status__in=Job.ACTIVE),
        "universe": access.universes(request.user).order_by("build").first(),
        "can_start": access.universes(request.user).exclude(build=None).exists(),
        "may_add": access.may_add_universes(request.user),
    }
    return render(request, "expansions/list.html", context)


def show_audience(request: Request, pk: int) -> HttpResponse:
    audience = get_object_or_404(
        access.visible(request.user, Audience).select_related("universe__identity", "folder", "seed"), pk=pk
    )
    rights = access.rights(request.user, audience.universe)
    available, _ = audience.glance()
    shown = access.shown(request.user, audience.universe)
    size = Size.parse(audience.size)
    report = audience.report(shown)
    plan = Plan(audience)
    test = plan.holdouts.own
    context = {
        "audience": audience,
        "seed": handover.visible_seed(request.user, audience.seed),
        "reaches_seed": handover.reaches_seed(audience),
        "job": access.jobs(request.user).filter(audience=audience).first(),
        "made": audience.folder.summary,
        "available": available,
        "people": plan.exported if plan.holdouts else size.of(available) - size.start_of(available),
        "holdouts": plan.holdouts,
        "limit": handover.export_limit(audience),
        "is_tier": bool(size.start),
        "money": MoneyForm(request.user, audience, data={}).figures(),
        "campaign": MoneyForm(request.user, audience),
        "report": report,
        "reach": _reach_words(report),
        "rights": rights,
        "export": ExportForm(request.user, audience),
        "test": test,
        "sees_test": test and access.visible(request.user, LiftTest).filter(pk=test.pk).exists(),
        "stuck": stuck_refresh(audience, request.user),
        "refresh": RefreshForm(instance=audience),
        "changes": _changes(audience, shown),
    }
    return render(request, "expansions/audience.html", context)


def _changes(audience: Audience, shown: Shown) -> list[Summary]:
    """Who came in and who left at the last refresh: how many, and their first ids."""
    return [
        {
            "title": name.replace("_", " ").capitalize(),
            "count": rows.height,
            "first": list(audience.named(rows.head(MAX_CHANGES_SHOWN), shown)["user_id"]),
        }
        for name, rows in audience.changes().items()
    ]


def _reach_words(report: Summary) -> dict[str, str]:
    """What the curve counts, for its title, its legend and the slider's sentence."""
    if forecast := report["forecast"]:
        title = f"People found who went on to {forecast['outcome']}"
        return {"title": title, "checked_on": "such people", "whom": f"those who will {forecast['outcome']}"}
    if "prediction" not in report:
        return {"title": "Seed members found", "checked_on": "held-out members", "whom": "the people like your seed"}
    if report["prediction"].get("value"):
        return {"title": "Share of spend found", "checked_on": "later buyers", "whom": "what will be spent"}
    return {"title": "People found who went on to act", "checked_on": "held-out people", "whom": "those who will act"}


@require_POST
def refresh_audience(request: Request, pk: int) -> HttpResponse:
    audience = get_object_or_404(access.visible(request.user, Audience), pk=pk)
    form = RefreshForm(request.POST, instance=audience)
    if form.is_valid():
        form.save()
    if audience.refreshes and not Schedule.objects.filter(universe=audience.universe).exists():
        messages.warning(request, f"{audience.universe} has no schedule yet. It is set on the universe's page.")
    if "now" in request.POST:
        return follow(start_refresh(audience, request.user))
    return redirect(audience)


@require_POST
def seed_from_group(request: Request, pk: int) -> HttpResponse:
    audience = get_object_or_404(access.visible(request.user, Audience), pk=pk)
    try:
        return follow(start_group_seed(request.user, audience, request.POST.get("group", "")))
    except BadInput as error:
        messages.error(request, str(error))
        return redirect(audience)


def delete_audience(request: Request, pk: int) -> HttpResponse:
    audience = get_object_or_404(access.visible(request.user, Audience), pk=pk)
    if request.method != "POST":
        return confirm_delete(request, audience)
    try:
        delete_work(audience, request.user)
    except BadInput as error:
        messages.error(request, str(error))
        return redirect(audience)
    messages.success(request, f"Deleted the audience {audience}.")
    return redirect("audiences")


def show_money(request: Request, pk: int) -> HttpResponse:
    """The part of an audience's page that follows the slider."""
    form = MoneyForm(request.user, get_object_or_404(access.visible(request.user, Audience), pk=pk), data=request.GET)
    errors = [f"{field.label}: {field.errors[0]}" for field in form if field.errors]
    context = {"money": form.figures(), "errors": errors}
    return render(request, "expansions/figures.html", context)


def show_overlap(request: Request) -> HttpResponse:
    form = OverlapForm(request.user, data=request.GET or None)
    return render(request, "expansions/overlap.html", {"form": form, "overlaps": form.is_valid() and form.overlaps()})

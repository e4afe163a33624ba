from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from audiences.accounts import access
from audiences.deleting.views import confirm_delete
from audiences.expansions.forms import RefreshForm
from audiences.expansions.money import MoneyForm
from audiences.exports.forms import ExportForm
from audiences.exports.plan import Plan
from audiences.jobs.submit import submit
from audiences.jobs.views import follow
from audiences.models import Account, Audience, Job, Schedule
from audiences.pages import Request, page_of
from audiences.schedules.stuck import stuck_refresh
from audiences.schedules.tasks import start_refresh
from workers.errors import BadInput
from workers.exports.size import Size
from workers.manifest import Summary


def list_audiences(request: Request) -> HttpResponse:
    audiences = access.audiences(request.user).select_related("universe", "account", "folder", "seed")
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
        access.audiences(request.user).select_related("universe__identity", "folder", "seed"), pk=pk
    )
    rights, available = access.rights(request.user, audience.universe), audience.glance()[0]
    shown = access.shown(request.user, audience.universe)
    size = Size.parse(audience.size)
    report = audience.report(shown)
    plan = Plan(audience)
    test = plan.holdouts.own
    context = {
        "audience": audience,
        "seed": access.seed_of(request.user, audience),
        "reaches_seed": access.reaches_seed(audience),
        "job": access.jobs(request.user).filter(audience=audience).first(),
        "made": audience.folder.summary,
        "available": available,
        "people": plan.exported if plan.holdouts else size.of(available) - size.start_of(available),
        "holdouts": plan.holdouts,
        "limit": access.export_limit(audience),
        "is_tier": bool(size.start),
        "money": MoneyForm(request.user, audience, data={}).figures(),
        "campaign": MoneyForm(request.user, audience),
        "report": report,
        "reach": _reach_words(report),
        "rights": rights,
        "export": ExportForm(request.user, audience),
        "test": test,
        "sees_test": test and access.experiments(request.user).filter(pk=test.pk).exists(),
        "stuck": stuck_refresh(audience, request.user),
        "refresh": RefreshForm(instance=audience),
        "changes": [
            {
                "title": name.replace("_", " ").capitalize(),
                "count": rows.height,
                "first": list(audience.named(rows.head(50), shown)["user_id"]),
            }
            for name, rows in audience.changes().items()
        ],
    }
    return render(request, "expansions/audience.html", context)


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
    audience = get_object_or_404(access.audiences(request.user), pk=pk)
    if (form := RefreshForm(request.POST, instance=audience)).is_valid():
        form.save()
    if audience.refreshes and not Schedule.objects.filter(universe=audience.universe).exists():
        messages.warning(request, f"{audience.universe} has no schedule yet. It is set on the universe's page.")
    return follow(start_refresh(audience, request.user)) if "now" in request.POST else redirect(audience)


@require_POST
def seed_from_group(request: Request, pk: int) -> HttpResponse:
    audience = get_object_or_404(access.audiences(request.user), pk=pk)
    try:
        return follow(start_group_seed(request.user, audience, request.POST.get("group", "")))
    except BadInput as error:
        messages.error(request, str(error))
        return redirect(audience)


def start_group_seed(account: Account, audience: Audience, number: str) -> Job:
    access.require_seed(audience)
    groups = {str(number): group for number, group in enumerate(audience.stored_report()["groups"])}
    if number not in groups:
        raise BadInput("This audience's report has no such group.")
    name = f"{audience.seed or audience}: {', '.join(groups[number]['traits'][:1]) or f'group {int(number) + 1}'}"[:100]
    return submit(
        "group",
        f"Make the seed {name}",
        account,
        audience.universe,
        on_behalf_of=audience,
        name=name,
        audience=audience.pk,
        group=int(number),
    )


def delete_audience(request: Request, pk: int) -> HttpResponse:
    audience = get_object_or_404(access.audiences(request.user), pk=pk)
    if request.method != "POST":
        return confirm_delete(request, audience)
    audience.delete_as(request.user)
    messages.success(request, f"Deleted the audience {audience}.")
    return redirect("audiences")

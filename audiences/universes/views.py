from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from audiences.accounts import access
from audiences.jobs.again import refilled
from audiences.jobs.submit import submit
from audiences.jobs.views import follow
from audiences.models import Account, Job, Universe
from audiences.pages import Request, submitted
from audiences.schedules.stuck import stuck_run
from audiences.universes.forms import EventsForm, LoadForm, SettingsForm
from workers.reading.schema import TABLES

DEMO_NAME = "Demo shop"


def list_universes(request: Request) -> HttpResponse:
    universes = access.universes(request.user).select_related("build__version")
    context = {"universes": universes, "may_add": access.may_add_universes(request.user)}
    return render(request, "universes/list.html", {**context, "has_demo": any(u.is_demo for u in universes)})


def show_universe(request: Request, pk: int) -> HttpResponse:
    universe = access.universe(request.user, pk, "view")
    version, build = universe.latest_version, universe.build
    last_job = universe.jobs.filter(kind="build").first()
    context = {
        "universe": universe,
        "version": version,
        "receipt": version.folder.summary.get("receipt"),
        # JSON keeps no order in PostgreSQL.
        "tables": [(name, table) for name in TABLES if (table := version.folder.summary["tables"].get(name))],
        "build": build,
        "is_stale": build and build.is_stale(universe),
        "job": last_job if last_job and last_job.status != Job.Status.DONE else None,
        "may_open_job": last_job and access.jobs(request.user).filter(pk=last_job.pk).exists(),
        "waiting": access.jobs(request.user).filter(universe=universe, kind="load", status=Job.Status.WAITING).first(),
        "stuck": stuck_run(universe, request.user),
        "rights": access.rights(request.user, universe),
    }
    return render(request, "universes/universe.html", context)


def load_universe(request: Request, pk: int | None = None) -> HttpResponse:
    universe = access.universe(request.user, pk, "load") if pk else None
    if not universe:
        access.require_may_add_universes(request.user)
    form = LoadForm(universe, **submitted(request))
    form.initial["review"] = "review" in request.GET
    if form.is_valid():
        return follow(form.start(request.user))
    context = {"form": refilled(request, form, "load"), "universe": universe, "tables": TABLES.items()}
    return render(request, "universes/load.html", context)


@require_POST
def load_demo(request: Request) -> HttpResponse:
    return follow(start_demo(request.user))


def start_demo(account: Account) -> Job:
    """Or the job that made it, or is making it."""
    access.require_admin(account)
    earlier = Job.objects.filter(status__in=(*Job.ACTIVE, Job.Status.DONE), arguments__demo=True).first()
    return earlier or submit("load", f"Load {DEMO_NAME}", account, None, name=DEMO_NAME, demo=True, then_build=True)


@require_POST
def build_universe(request: Request, pk: int) -> HttpResponse:
    universe = access.universe(request.user, pk, "load")
    start_build(request.user, universe)
    return redirect(universe)


def start_build(account: Account, universe: Universe) -> Job:
    # A waiting build will read the latest version and settings anyway.
    waiting = access.jobs(account).filter(universe=universe, kind="build", status=Job.Status.QUEUED).first()
    return waiting or submit("build", f"Build {universe}", account, universe)


def edit_settings(request: Request, pk: int) -> HttpResponse:
    universe = access.universe(request.user, pk, "load")
    form = SettingsForm(universe, request.user.is_admin, **submitted(request))
    if form.is_valid():
        universe.change_settings(form.cleaned_data)
        messages.success(request, "Settings saved. They apply from the next build.")
        return redirect(universe)
    return render(request, "universes/settings.html", {"form": form, "universe": universe})


def edit_events(request: Request, pk: int) -> HttpResponse:
    universe = access.universe(request.user, pk, "load")
    form = EventsForm(universe, **submitted(request))
    if form.is_valid():
        universe.weigh_events(form.weights())
        messages.success(request, "Meanings saved. They apply from the next build.")
        return redirect(universe)
    return render(request, "universes/events.html", {"form": form, "universe": universe})

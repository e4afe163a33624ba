"""The pages that load, build and configure a universe."""

import os

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from audiences.core.accounts.requests import Request
from audiences.core.jobs.models import Job
from audiences.pages.again import refilled
from audiences.pages.common import follow, submitted
from audiences.universes import access
from audiences.universes.building import start_build
from audiences.universes.forms import EventsForm, LoadForm, SettingsForm
from audiences.universes.loading import start_demo
from audiences.upkeep.schedules.forms import ScheduleForm
from audiences.upkeep.schedules.stuck import stuck_run
from workers.reading import bucket
from workers.reading.schema import TABLES


def list_universes(request: Request) -> HttpResponse:
    universes = access.universes(request.user).select_related("build__version")
    context = {"universes": universes, "may_add": access.may_add_universes(request.user)}
    return render(request, "universes/list.html", {**context, "has_demo": any(u.is_demo for u in universes)})


def show_universe(request: Request, pk: int) -> HttpResponse:
    universe = access.universe(request.user, pk, "view")
    version = universe.latest_version
    tables = version.folder.summary["tables"]
    build = universe.build
    last_job = universe.jobs.filter(kind="build").first()
    context = {
        "universe": universe,
        "version": version,
        "receipt": version.folder.summary.get("receipt"),
        # JSON keeps no order in PostgreSQL.
        "tables": [(name, tables[name]) for name in TABLES if name in tables],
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
    """Load tables into this universe, or into a new one if there is no `pk`."""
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


@require_POST
def build_universe(request: Request, pk: int) -> HttpResponse:
    universe = access.universe(request.user, pk, "load")
    start_build(request.user, universe)
    return redirect(universe)


def edit_settings(request: Request, pk: int) -> HttpResponse:
    universe = access.universe(request.user, pk, "load")
    form = SettingsForm(universe, request.user.is_admin, **submitted(request))
    if form.is_valid():
        universe.change_settings(form.cleaned_data)
        messages.success(request, "Settings saved. They apply from the next build.")
        return redirect(universe)
    return render(request, "universes/settings.html", {"form": form, "universe": universe})


def edit_events(request: Request, pk: int) -> HttpResponse:
    """Set what each kind of event means, which is stored as its weight."""
    universe = access.universe(request.user, pk, "load")
    form = EventsForm(universe, **submitted(request))
    if form.is_valid():
        universe.weigh_events(form.weights())
        messages.success(request, "Meanings saved. They apply from the next build.")
        return redirect(universe)
    return render(request, "universes/events.html", {"form": form, "universe": universe})


def edit_schedule(request: Request, pk: int) -> HttpResponse:
    universe = access.universe(request.user, pk, "load")
    form = ScheduleForm(request.user, universe, **submitted(request))
    if form.is_valid():
        form.save()
        messages.success(request, "Schedule saved.")
        source = form.cleaned_data.get("source")
        if source and not source.startswith(bucket.SCHEME) and not os.path.exists(source):
            messages.warning(request, f"This machine has no {source}. Unless the workers' has, each run will fail.")
        return redirect(universe)
    return render(request, "universes/schedule.html", {"form": form, "universe": universe})

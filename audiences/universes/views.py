from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from audiences.accounts import access
from audiences.jobs.submit import submit
from audiences.jobs.views import follow, own_job
from audiences.models import Job, Universe
from audiences.pages import Request, submitted
from audiences.universes.forms import EventsForm, LoadForm, SettingsForm
from audiences.universes.questions import AnswerForm
from workers.tables.schema import TABLES

DEMO_NAME = "Demo shop"


def list_universes(request: Request) -> HttpResponse:
    universes = access.universes(request.user).select_related("build__version")
    context = {"universes": universes, "may_add": access.may_add_universes(request.user)}
    return render(request, "universes/list.html", {**context, "has_demo": any(u.is_demo for u in universes)})


def show_universe(request: Request, pk: int) -> HttpResponse:
    universe = _universe(request, pk, "view")
    version, build = universe.latest_version, universe.build
    last_job = universe.jobs.filter(kind="build").first()
    context = {
        "universe": universe,
        "version": version,
        # JSON keeps no order in PostgreSQL.
        "tables": [(name, table) for name in TABLES if (table := version.folder.summary["tables"].get(name))],
        "build": build,
        "is_stale": build and (build.version != version or build.settings != universe.settings),
        "job": last_job if last_job and last_job.status != Job.Status.DONE else None,
        "may_open_job": last_job and access.jobs(request.user).filter(pk=last_job.pk).exists(),
        "waiting": access.jobs(request.user).filter(universe=universe, status=Job.Status.WAITING).first(),
        "rights": access.rights(request.user, universe),
    }
    return render(request, "universes/universe.html", context)


def load_universe(request: Request, pk: int | None = None) -> HttpResponse:
    universe = _universe(request, pk, "load") if pk else None
    if not universe:
        access.require_may_add_universes(request.user)
    form = LoadForm(universe, **submitted(request))
    if form.is_valid():
        title, uploads = f"Load {universe or form.cleaned_data['name']}", {"tables": form.cleaned_data["tables"]}
        return follow(submit("load", title, request.user, universe, uploads, **form.job_arguments()))
    return render(request, "universes/load.html", {"form": form, "universe": universe, "tables": TABLES.items()})


def answer_load(request: Request, pk: int) -> HttpResponse:
    job = own_job(request, pk)
    if job.status != Job.Status.WAITING:
        return follow(job)
    form = AnswerForm(job.question, **submitted(request))
    if form.is_valid():
        job.resume(form.answered(job.arguments))
        return follow(job)
    return render(request, "universes/answer.html", {"job": job, "form": form})


@require_POST
def load_demo(request: Request) -> HttpResponse:
    access.require_admin(request.user)
    if demo := Universe.objects.filter(is_demo=True).first():
        return redirect(demo)
    under_way = Job.objects.filter(status__in=Job.ACTIVE, arguments__demo=True).first()
    return follow(
        under_way or submit("load", f"Load {DEMO_NAME}", request.user, None, name=DEMO_NAME, demo=True, then_build=True)
    )


@require_POST
def build_universe(request: Request, pk: int) -> HttpResponse:
    universe = _universe(request, pk, "load")
    # A waiting build will read the latest version and settings anyway.
    if not universe.jobs.filter(kind="build", status=Job.Status.QUEUED).exists():
        submit("build", f"Build {universe}", request.user, universe)
    return redirect(universe)


def edit_settings(request: Request, pk: int) -> HttpResponse:
    universe = _universe(request, pk, "load")
    form = SettingsForm(universe, request.user.is_admin, **submitted(request))
    if form.is_valid():
        universe.change_settings(form.cleaned_data)
        messages.success(request, "Settings saved. They apply from the next build.")
        return redirect(universe)
    return render(request, "universes/settings.html", {"form": form, "universe": universe})


def edit_events(request: Request, pk: int) -> HttpResponse:
    universe = _universe(request, pk, "load")
    form = EventsForm(universe, **submitted(request))
    if form.is_valid():
        universe.weigh_events(form.weights())
        messages.success(request, "Meanings saved. They apply from the next build.")
        return redirect(universe)
    return render(request, "universes/events.html", {"form": form, "universe": universe})


def _universe(request: Request, pk: int, right: str) -> Universe:
    universe = get_object_or_404(access.universes(request.user), pk=pk)
    access.require(request.user, right, universe)
    return universe

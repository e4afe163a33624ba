import polars as pl
from django.contrib import messages
from django.core.files.base import ContentFile
from django.http import HttpResponse, HttpResponseBase, HttpResponseGone
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from audiences.accounts import access
from audiences.deleting.views import confirm_delete
from audiences.expansions.forms import AudienceForm
from audiences.exports.downloads import attachment
from audiences.exports.forms import ExportForm
from audiences.jobs.again import refilled
from audiences.jobs.views import follow, own_job
from audiences.models import Folder, Seed
from audiences.pages import Request, page_of, submitted
from audiences.seeds.forms import CorrectionForm, SeedForm, start_match
from workers.demo.people import SAMPLE_NAME, sample_seed
from workers.exports.formats import render_csv


def list_seeds(request: Request) -> HttpResponse:
    seeds = access.seeds(request.user).select_related("universe", "folder", "account")
    # The others are listed with their seed.
    backtests = access.backtests(request.user).exclude(seed__in=seeds).select_related("universe")
    return render(request, "seeds/list.html", {"page": page_of(request, seeds), "backtests": backtests})


def new_seed(request: Request) -> HttpResponse:
    form = SeedForm(request.user, initial={"universe": request.GET.get("universe")}, **submitted(request))
    if form.is_valid():
        return follow(form.start())
    demo = form.universes.filter(is_demo=True).first()
    return render(request, "seeds/new.html", {"form": refilled(request, form, "match"), "demo": demo})


def use_sample(request: Request) -> HttpResponse:
    """The demo's sample seed: matched on POST, downloaded on GET."""
    demo = get_object_or_404(access.universes(request.user), is_demo=True)
    if request.method == "POST":
        return follow(start_match(request.user, demo, ContentFile(sample_seed(), SAMPLE_NAME)))
    headers = {"Content-Disposition": f'attachment; filename="{SAMPLE_NAME}"'}
    return HttpResponse(sample_seed(), content_type="text/csv", headers=headers)


def show_seed(request: Request, pk: int) -> HttpResponse:
    seed = get_object_or_404(access.seeds(request.user), pk=pk)
    form = AudienceForm(request.user, seed, **submitted(request))
    if form.is_valid():
        return follow(form.start())
    match, users = seed.folder.summary, seed.universe.latest_version.folder.summary["users"]
    context = {
        "seed": seed,
        "match": match,
        "match_rate": 1 - match["unmatched"] / max(1, match["rows"]),
        "seed_share": min(1, match["matched"] / users),
        "others": max(0, users - match["matched"]),
        "correction": refilled(request, CorrectionForm(seed), "rematch"),
        "export": ExportForm(request.user, seed),
        "rights": access.rights(request.user, seed.universe),
        "form": refilled(request, form, "expand"),
        "audiences": access.audiences(request.user).filter(seed=seed)[:20],
    }
    return render(request, "seeds/seed.html", context)


@require_POST
def correct_seed(request: Request, pk: int) -> HttpResponse:
    seed = get_object_or_404(access.seeds(request.user), pk=pk)
    form = CorrectionForm(seed, data=request.POST)
    return follow(form.start(request.user)) if form.is_valid() and seed.upload else redirect(seed)


def download_unmatched(request: Request, pk: int) -> HttpResponseBase:
    return unmatched_rows(get_object_or_404(access.seeds(request.user), pk=pk))


def unmatched_rows(seed: Seed) -> HttpResponseBase:
    return _download(seed.unmatched, str(seed))


def download_unmatched_of_job(request: Request, pk: int, role: str) -> HttpResponseBase:
    rows = own_job(request, pk).unmatched_rows.filter(role=role).first()
    return _download(rows.folder if rows else None, str(rows))


def _download(unmatched: Folder | None, name: str) -> HttpResponseBase:
    if not unmatched:
        return HttpResponseGone("These rows are no longer kept.", content_type="text/plain")
    return attachment(render_csv(pl.read_parquet(unmatched.path / "rows.parquet")), f"{name} unmatched", "csv")


def delete_seed(request: Request, pk: int) -> HttpResponse:
    seed = get_object_or_404(access.seeds(request.user), pk=pk)
    if request.method != "POST":
        return confirm_delete(request, seed)
    seed.delete_as(request.user)
    messages.success(request, f"Deleted the seed {seed}. Its audiences and backtests stay.")
    return redirect("seeds")

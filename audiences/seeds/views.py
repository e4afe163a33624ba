from pathlib import PurePath

import polars as pl
from django.contrib import messages
from django.core.files import File
from django.core.files.base import ContentFile
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from audiences.accounts import access
from audiences.expansions.forms import AudienceForm
from audiences.exports.views import csv_download
from audiences.jobs.submit import submit
from audiences.jobs.views import follow
from audiences.models import Universe
from audiences.pages import Request, page_of, submitted
from audiences.seeds.forms import CorrectionForm, SeedForm
from workers.demo.people import SAMPLE_NAME, sample_seed


def list_seeds(request: Request) -> HttpResponse:
    seeds = access.seeds(request.user).select_related("universe", "folder", "account")
    return render(request, "seeds/list.html", {"page": page_of(request, seeds)})


def new_seed(request: Request) -> HttpResponse:
    form = SeedForm(request.user, initial={"universe": request.GET.get("universe")}, **submitted(request))
    if form.is_valid():
        return _match(request, form.cleaned_data["universe"], form.cleaned_data["file"])
    return render(request, "seeds/new.html", {"form": form, "demo": form.universes.filter(is_demo=True).first()})


def use_sample(request: Request) -> HttpResponse:
    """The demo's sample seed: matched on POST, downloaded on GET."""
    demo = get_object_or_404(access.universes(request.user), is_demo=True)
    if request.method == "POST":
        return _match(request, demo, ContentFile(sample_seed(), SAMPLE_NAME))
    headers = {"Content-Disposition": f'attachment; filename="{SAMPLE_NAME}"'}
    return HttpResponse(sample_seed(), content_type="text/csv", headers=headers)


def _match(request: Request, universe: Universe, file: File) -> HttpResponse:
    name = PurePath(file.name or "").stem[:100]
    return follow(submit("match", f"Match {file.name}", request.user, universe, {"seed": [file]}, name=name))


def show_seed(request: Request, pk: int) -> HttpResponse:
    seed = get_object_or_404(access.seeds(request.user), pk=pk)
    form = AudienceForm(initial={"name": f"Like {seed.name}"[:120]}, **submitted(request))
    if form.is_valid():
        uploads, arguments = form.job_input()
        title = f"Expand {seed.name}"
        return follow(submit("expand", title, request.user, seed.universe, uploads, seed=seed.pk, **arguments))
    match, users = seed.folder.summary, seed.universe.latest_version.folder.summary["users"]
    context = {
        "seed": seed,
        "match": match,
        "match_rate": 1 - match["unmatched"] / max(1, match["rows"]),
        "seed_share": min(1, match["matched"] / users),
        "others": max(0, users - match["matched"]),
        "correction": CorrectionForm(match["columns"]),
        "form": form,
        "audiences": access.audiences(request.user).filter(seed=seed)[:20],
    }
    return render(request, "seeds/seed.html", context)


@require_POST
def correct_seed(request: Request, pk: int) -> HttpResponse:
    seed = get_object_or_404(access.seeds(request.user), pk=pk)
    form = CorrectionForm(seed.folder.summary["columns"], data=request.POST)
    if not form.is_valid():
        return redirect(seed)
    roles = list(form.cleaned_data.values())
    return follow(submit("rematch", f"Match {seed} again", request.user, seed.universe, seed=seed.pk, roles=roles))


def download_unmatched(request: Request, pk: int) -> HttpResponseBase:
    seed = get_object_or_404(access.seeds(request.user), pk=pk)
    if not seed.unmatched:
        return redirect(seed)
    return csv_download(pl.read_parquet(seed.unmatched.path / "rows.parquet"), f"{seed.name} unmatched")


@require_POST
def delete_seed(request: Request, pk: int) -> HttpResponse:
    seed = get_object_or_404(access.seeds(request.user), pk=pk)
    seed.delete()
    messages.success(request, f"Deleted the seed {seed}. Its audiences stay.")
    return redirect("seeds")

"""The pages that make, show, correct and delete seeds."""

from django.contrib import messages
from django.core.files.base import ContentFile
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from audiences.backtests.models import Backtest
from audiences.core.accounts.requests import Request
from audiences.expansions.forms import AudienceForm
from audiences.expansions.models import Audience
from audiences.exports.forms import ExportForm
from audiences.pages.again import refilled
from audiences.pages.common import follow, page_of, submitted
from audiences.pages.deleting import confirm_delete
from audiences.seeds.forms import CorrectionForm, SeedForm, start_match
from audiences.seeds.models import Seed
from audiences.seeds.rules import RuleForm
from audiences.seeds.unmatched import download_rows, unmatched_rows
from audiences.universes import access
from audiences.upkeep.deleting.dependents import delete_work
from workers.core.errors import BadInput
from workers.demo.people import SAMPLE_NAME, sample_seed
from workers.seeds.rules import RULES, possible_rules


def list_seeds(request: Request) -> HttpResponse:
    seeds = access.visible(request.user, Seed).select_related("universe", "folder", "account")
    # The others are listed with their seed.
    backtests = access.visible(request.user, Backtest).exclude(seed__in=seeds).select_related("universe")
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
    seed = get_object_or_404(access.visible(request.user, Seed), pk=pk)
    form = AudienceForm(request.user, seed, **submitted(request))
    if form.is_valid():
        return follow(form.start())
    match = seed.folder.summary
    users = seed.universe.latest_version.folder.summary["users"]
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
        "audiences": access.visible(request.user, Audience).filter(seed=seed)[:20],
    }
    return render(request, "seeds/seed.html", context)


@require_POST
def correct_seed(request: Request, pk: int) -> HttpResponse:
    seed = get_object_or_404(access.visible(request.user, Seed), pk=pk)
    form = CorrectionForm(seed, data=request.POST)
    if form.is_valid() and seed.upload:
        return follow(form.start(request.user))
    return redirect(seed)


def download_unmatched(request: Request, pk: int) -> HttpResponseBase:
    return unmatched_rows(get_object_or_404(access.visible(request.user, Seed), pk=pk))


def download_unmatched_of_job(request: Request, pk: int, role: str) -> HttpResponseBase:
    rows = access.own_job(request.user, pk).unmatched_rows.filter(role=role).first()
    return download_rows(rows.folder if rows else None, str(rows))


def delete_seed(request: Request, pk: int) -> HttpResponse:
    seed = get_object_or_404(access.visible(request.user, Seed), pk=pk)
    if request.method != "POST":
        return confirm_delete(request, seed)
    try:
        delete_work(seed, request.user)
    except BadInput as error:
        messages.error(request, str(error))
        return redirect(seed)
    messages.success(request, f"Deleted the seed {seed}. Its audiences and backtests stay.")
    return redirect("seeds")


def new_rule(request: Request, pk: int) -> HttpResponse:
    universe = get_object_or_404(access.universes(request.user).exclude(build=None), pk=pk)
    possible = possible_rules(universe.records(universe.serving_build().version))
    rule = request.GET.get("rule", "")
    if rule not in possible:
        rule = next(iter(possible), "")
    form = RuleForm(universe, rule, **submitted(request)) if rule else None
    if form and form.is_valid():
        return follow(form.start(request.user))
    context = {
        "universe": universe,
        "rule": rule,
        "rules": [(name, RULES[name].title) for name in possible],
        "form": form and refilled(request, form, "rule"),
        "items": form.choices("item") if form and "item" in form.fields else [],
    }
    return render(request, "seeds/rule.html", context)


def count_rule(request: Request, pk: int) -> HttpResponse:
    try:
        form = RuleForm(access.universe(request.user, pk, "view"), request.GET.get("rule", ""), data=request.GET)
        text = form.count()["text"] if form.is_valid() else "Fill in the rule to see how many people it picks."
    except BadInput as error:
        text = str(error)
    return HttpResponse(text, content_type="text/plain; charset=utf-8")

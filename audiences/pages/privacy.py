"""The pages for opt-outs, erasure, sensitive data and the audit log."""

from typing import Any

from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import redirect, render

from audiences.core.accounts.requests import Request
from audiences.core.audit import AuditEntry
from audiences.core.forms import first_error
from audiences.pages.again import refilled
from audiences.pages.common import follow, page_of, submitted
from audiences.universes import access
from audiences.upkeep.privacy.forms import ForgetForm, LookUpForm, OptOutForm
from audiences.upkeep.privacy.marks import KINDS, MarkForm, ReviewForm, admins_universe


def privacy(request: Request, pk: int) -> HttpResponse:
    """One page with three forms: look up, opt out and forget.

    All are sent by POST, so that nobody's details are left in a browser's history or a proxy's log.
    """
    universe = access.universe(request.user, pk, "load")
    look_up = LookUpForm(**_data_for(request, "person"))
    opt_outs = refilled(request, OptOutForm(**_data_for(request, "file")), "opt-out")
    forget = refilled(request, ForgetForm(**_data_for(request, "people")), "forget")
    context = {"universe": universe, "look_up": look_up, "opt_outs": opt_outs, "forget": forget}
    if opt_outs.is_valid():
        return follow(opt_outs.start(request.user, universe))
    if forget.is_valid() and "review" in request.POST:
        return render(request, "privacy/forget.html", {**context, **forget.review(request.user, universe)})
    if forget.is_valid():
        return follow(forget.start(request.user, universe))
    found = look_up.look_up(request.user, universe) if look_up.is_valid() else None
    rights = access.rights(request.user, universe)
    return render(request, "privacy/privacy.html", {**context, "found": found, "rights": rights})


def _data_for(request: Request, field: str) -> dict[str, Any]:
    """The request's data for the form that has this field, if that is the one of the three that was sent."""
    sent = next((name for name in ("people", "person") if name in request.POST), "file")
    return submitted(request) if sent == field else {}


def audit_log(request: Request) -> HttpResponse:
    access.require_admin(request.user)
    entries = AuditEntry.objects.all()
    search = request.GET.get("q", "").replace("\0", "").strip()
    for word in search.split()[:10]:
        entries = entries.filter(
            Q(who__icontains=word) | Q(action__icontains=word) | Q(what__icontains=word) | Q(universe__icontains=word)
        )
    return render(request, "privacy/audit.html", {"page": page_of(request, entries), "search": search})


def mark_sensitive(request: Request, pk: int) -> HttpResponse:
    universe = admins_universe(request.user, pk)
    if request.method == "POST":
        form = MarkForm(request.POST)
        if form.is_valid():
            messages.success(request, f"Marked {form.save(request.user, universe)}.")
        else:
            messages.error(request, first_error(form))
        return redirect(request.get_full_path())
    query = ReviewForm(request.GET)
    query.full_clean()
    context = {
        "universe": universe,
        "kinds": KINDS,
        "listing": query.listing(universe),
        "is_stale": universe.build and universe.build.is_stale(universe),
    }
    return render(request, "privacy/sensitive.html", context)

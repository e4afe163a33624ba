from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import render

from audiences.accounts import access
from audiences.jobs.again import refilled
from audiences.jobs.views import follow
from audiences.models import AuditEntry
from audiences.pages import Request, page_of, submitted
from audiences.privacy.forms import ForgetForm, LookUpForm, OptOutForm


def privacy(request: Request, pk: int) -> HttpResponse:
    """All by POST, so that nobody's details are left in a browser's history or a proxy's log."""
    universe = access.universe(request.user, pk, "load")
    sent = next((name for name in ("people", "person") if name in request.POST), "file")
    look_up = LookUpForm(**(submitted(request) if sent == "person" else {}))
    opt_outs = refilled(request, OptOutForm(**(submitted(request) if sent == "file" else {})), "opt-out")
    forget = refilled(request, ForgetForm(**(submitted(request) if sent == "people" else {})), "forget")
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


def audit_log(request: Request) -> HttpResponse:
    access.require_admin(request.user)
    entries = AuditEntry.objects.all()
    search = request.GET.get("q", "").replace("\0", "").strip()
    for word in search.split()[:10]:
        entries = entries.filter(
            Q(who__icontains=word) | Q(action__icontains=word) | Q(what__icontains=word) | Q(universe__icontains=word)
        )
    return render(request, "privacy/audit.html", {"page": page_of(request, entries), "search": search})

from django.http import HttpResponse
from django.shortcuts import render

from audiences.accounts import access
from audiences.jobs.views import follow
from audiences.models import AuditEntry
from audiences.pages import Request, page_of, submitted
from audiences.privacy.forms import ForgetForm, OptOutForm


def privacy(request: Request, pk: int) -> HttpResponse:
    universe, forgetting = access.universe(request.user, pk, "load"), "people" in request.POST
    opt_outs = OptOutForm(**({} if forgetting else submitted(request)))
    forget = ForgetForm(**(submitted(request) if forgetting else {}))
    if (form := forget if forgetting else opt_outs).is_valid():
        return follow(form.start(request.user, universe))
    return render(request, "privacy/privacy.html", {"universe": universe, "opt_outs": opt_outs, "forget": forget})


def audit_log(request: Request) -> HttpResponse:
    access.require_admin(request.user)
    return render(request, "privacy/audit.html", {"page": page_of(request, AuditEntry.objects.all())})

from django.db.models import Model
from django.http import HttpResponse
from django.shortcuts import render

from audiences.core.accounts.requests import Request


def confirm_delete(request: Request, record: Model) -> HttpResponse:
    """The page that asks before a record is deleted. Its form posts back to the same address."""
    return render(request, "deleting/confirm.html", {"record": record, "kind": record._meta.verbose_name})

"""What the subjects' views share."""

from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpRequest

from audiences.accounts.models import Account


class Request(HttpRequest):
    """Every view but sign-in is behind LoginRequiredMiddleware."""

    user: Account


def page_of(request: Request, rows: QuerySet[Any]) -> "Page[Any]":
    return Paginator(rows, 25).get_page(request.GET.get("page"))


def submitted(request: Request) -> dict[str, Any]:
    """Arguments that bind a form on POST, and leave it blank otherwise."""
    return {"data": request.POST, "files": request.FILES} if request.method == "POST" else {}

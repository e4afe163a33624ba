"""Helpers that many pages use."""

from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect

from audiences.core.accounts.requests import Request
from audiences.core.jobs.models import Job

ROWS_PER_PAGE = 25


def page_of(request: Request, rows: QuerySet[Any]) -> "Page[Any]":
    return Paginator(rows, ROWS_PER_PAGE).get_page(request.GET.get("page"))


def submitted(request: Request) -> dict[str, Any]:
    """Arguments that bind a form on POST, and leave it blank otherwise."""
    return {"data": request.POST, "files": request.FILES} if request.method == "POST" else {}


def follow(job: Job) -> HttpResponse:
    """Show the job's progress, then go on to what it made."""
    return redirect(f"{job.get_absolute_url()}?follow")

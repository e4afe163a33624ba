"""What a visitor is told when the fault is not theirs."""

import errno
import sys

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string

from audiences.core import storage
from audiences.core.crowding import Crowded
from audiences.core.jobs.attempt import DATABASE_AWAY
from audiences.serving.processes import NotReady


def server_error(request: HttpRequest) -> HttpResponse:
    error = sys.exception()
    status = 503
    cause = ""
    if getattr(error, "errno", None) == errno.ENOSPC or "disk is full" in str(error):
        status = 507
        cause = "The server's disk is full. Nothing was saved; try again once an admin has made room."
    elif isinstance(error, DATABASE_AWAY):
        cause = "The database cannot be reached. Jobs go on by themselves when it is back."
    elif isinstance(error, storage.Unreachable):
        cause = f"{error} Try again when it is back."
    elif isinstance(error, Crowded | NotReady):
        cause = str(error)
    else:
        status = 500
    headers = {"Retry-After": "10"} if status == 503 else {}
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": cause or "Something went wrong."}, status=status, headers=headers)
    return HttpResponse(render_to_string("500.html", {"cause": cause}), status=status, headers=headers)

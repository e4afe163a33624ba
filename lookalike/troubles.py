"""What a visitor is told when the fault is not theirs."""

import sys
from http import HTTPStatus

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string

from audiences.core import storage
from audiences.core.crowding import Crowded
from audiences.core.disk import is_disk_full
from audiences.core.jobs.attempt import DATABASE_AWAY
from audiences.serving.child import NotReady


def server_error(request: HttpRequest) -> HttpResponse:
    status, cause = _status_and_cause(sys.exception())
    headers = {"Retry-After": "10"} if status == HTTPStatus.SERVICE_UNAVAILABLE else {}
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": cause or "Something went wrong."}, status=status, headers=headers)
    return HttpResponse(render_to_string("500.html", {"cause": cause}), status=status, headers=headers)


def _status_and_cause(error: BaseException | None) -> tuple[HTTPStatus, str]:
    """The cause is blank for a bug, whose details are for the log alone."""
    if isinstance(error, Crowded | NotReady):
        return HTTPStatus.SERVICE_UNAVAILABLE, str(error)
    if isinstance(error, storage.Unreachable):
        return HTTPStatus.SERVICE_UNAVAILABLE, f"{error} Try again when it is back."
    if is_disk_full(str(error), settings.HOME):
        cause = "The server's disk is full. Nothing was saved; try again once an admin has made room."
        return HTTPStatus.INSUFFICIENT_STORAGE, cause
    if isinstance(error, DATABASE_AWAY):
        cause = "The database cannot be reached. Jobs go on by themselves when it is back."
        return HTTPStatus.SERVICE_UNAVAILABLE, cause
    return HTTPStatus.INTERNAL_SERVER_ERROR, ""

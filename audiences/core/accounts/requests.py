"""The request that pages and the API get."""

from django.conf import settings
from django.http import HttpRequest

from audiences.core.accounts.models import Account


class Request(HttpRequest):
    """A request whose `user` is signed in, as LoginRequiredMiddleware ensures for every view but sign-in."""

    user: Account


def public_url(request: HttpRequest, path: str) -> str:
    """A link for use elsewhere. LOOKALIKE_URL comes first, since a visitor chooses the Host header."""
    return settings.SITE_URL + path if settings.SITE_URL else request.build_absolute_uri(path)

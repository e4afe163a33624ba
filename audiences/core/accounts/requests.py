"""The request that pages and the API get."""

from django.http import HttpRequest

from audiences.core.accounts.models import Account


class Request(HttpRequest):
    """A request whose `user` is signed in, as LoginRequiredMiddleware ensures for every view but sign-in."""

    user: Account

"""The request that pages and the API get."""

from django.http import HttpRequest

from audiences.core.accounts.models import Account


class Request(HttpRequest):
    """Every view but sign-in is behind LoginRequiredMiddleware."""

    user: Account

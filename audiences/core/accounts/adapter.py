"""How django-allauth signs an account in, whichever way it came."""

import time
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from django.contrib.auth import login
from django.http import HttpRequest
from django.urls import reverse

from audiences.core.accounts.models import Account

SIGNED_IN_AT = "signed_in_at"
# How long after signing in one may change the second factor. It is enough to install an authenticator app.
FRESH_SECONDS = 15 * 60


class AccountAdapter(DefaultAccountAdapter):
    error_messages = {
        **DefaultAccountAdapter.error_messages,
        "too_many_login_attempts": "Too many wrong codes. Try again in ten minutes.",
    }

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def login(self, request: HttpRequest, user: Account) -> None:
        login(request, user, backend="django.contrib.auth.backends.ModelBackend")
        request.session[SIGNED_IN_AT] = time.time()

    def is_reauthentication_required(self, **options: Any) -> bool:
        return time.time() - self.request.session.get(SIGNED_IN_AT, 0) > FRESH_SECONDS

    def get_reauthentication_methods(self, user: Account) -> list[dict[str, str]]:
        """Signing in again. Unlike allauth's own forms, that also serves an account with no password."""
        return [{"id": "sign_in", "description": "Sign in again", "url": reverse("sign-in")}]

"""The pages for API tokens and the API's reference."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from audiences.core.accounts.models import Account
from audiences.core.accounts.requests import Request
from audiences.core.accounts.tokens import issue_token
from audiences.pages.common import submitted
from audiences.universes import access


class TokenForm(forms.Form):
    name = forms.CharField(max_length=80, help_text="What will use it.")

    def __init__(self, account: Account, **options: Any) -> None:
        super().__init__(**options)
        self.account = account

    def clean_name(self) -> str:
        # Reloading the page sends the form again. A redirect would avoid that only by storing the secret.
        name = self.cleaned_data["name"]
        if self.account.tokens.filter(name=name).exists():
            raise forms.ValidationError("You have a token of this name already. If you did not copy it, revoke it.")
        return name


def list_tokens(request: Request) -> HttpResponse:
    form = TokenForm(request.user, **submitted(request))
    secret = None
    if form.is_valid():
        secret = issue_token(request.user, form.cleaned_data["name"])
        form = TokenForm(request.user)
    return render(request, "api/tokens.html", {"form": form, "secret": secret, "tokens": request.user.tokens.all()})


@require_POST
def revoke_token(request: Request, pk: int) -> HttpResponse:
    token = get_object_or_404(access.tokens(request.user), pk=pk)
    token.delete()
    messages.success(request, f"Revoked the token “{token}”.")
    return redirect("tokens") if token.account == request.user else redirect("account", token.account_id)


def api_docs(request: Request) -> HttpResponse:
    return render(request, "api/docs.html")

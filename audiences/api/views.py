from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from audiences.api.models import issue_token
from audiences.pages import Request, submitted


class TokenForm(forms.Form):
    name = forms.CharField(max_length=80, help_text="What will use it.")


def list_tokens(request: Request) -> HttpResponse:
    form = TokenForm(**submitted(request))
    secret = issue_token(request.user, form.cleaned_data["name"]) if form.is_valid() else None
    return render(request, "api/tokens.html", {"form": TokenForm() if secret else form, "secret": secret})


@require_POST
def revoke_token(request: Request, pk: int) -> HttpResponse:
    get_object_or_404(request.user.tokens, pk=pk).delete()
    return redirect("tokens")


def api_docs(request: Request) -> HttpResponse:
    return render(request, "api/docs.html")

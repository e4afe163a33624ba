"""The ways in: a password, single sign-on and an invitation. Each ends in allauth, which asks for the second factor."""

from typing import Any

from allauth.account.utils import get_next_redirect_url, perform_login
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from django.contrib.auth import logout
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST
from requests import RequestException

from audiences.core.accounts.invitations import invitation_with
from audiences.core.accounts.inviting import JoinForm
from audiences.core.accounts.models import Account
from audiences.core.accounts.requests import Request
from audiences.core.accounts.sso import Client, sso_app, sso_failed
from audiences.core.accounts.tokens import digest_of
from audiences.pages.common import submitted
from workers.core.errors import BadInput


class SignIn(LoginView):
    template_name = "accounts/sign_in.html"

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(sso_name=_sso_name(), **context)

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        return _sign_in(self.request, form.get_user(), self.get_success_url())


@login_not_required
@sensitive_post_parameters()
def join(request: Request, secret: str) -> HttpResponse:
    invitation = invitation_with(secret)
    if not invitation:
        return render(request, "accounts/invitation_gone.html", status=404)
    form = JoinForm(**submitted(request))
    if form.is_valid():
        account = form.save(commit=False)
        try:
            invitation.accept(account)
        except BadInput as error:
            form.add_error(None, str(error))
        else:
            return _sign_in(request, account)
    context = {"form": form, "invitation": invitation, "secret": secret, "sso_name": _sso_name()}
    return render(request, "accounts/join.html", context)


@login_not_required
@require_POST
def start_sso(request: HttpRequest) -> HttpResponse:
    provider = _client(request).get_provider()
    data = {"invitation": digest_of(request.POST.get("invitation", ""))}
    try:
        response = provider.redirect(request, "login", next_url=get_next_redirect_url(request), data=data)
    except (RequestException, KeyError) as error:  # The issuer is down, or is no OpenID provider.
        return sso_failed(request, error)
    # The Content-Security-Policy lets no form lead to another host, even by a redirect. A page may go on to one.
    return render(request, "accounts/to_provider.html", {"url": response.url, "sso_name": provider.name})


@login_not_required
def finish_sso(request: HttpRequest) -> HttpResponse:
    try:
        return OAuth2CallbackView.adapter_view(_client(request))(request)
    except RequestException as error:
        return sso_failed(request, error)


def _sign_in(request: HttpRequest, account: Account, next_url: str | None = None) -> HttpResponse:
    if request.user.is_authenticated:  # allauth asks for a code only from someone who is signed out.
        logout(request)
    return perform_login(request, account, redirect_url=next_url)


def _client(request: HttpRequest) -> Client:
    app = sso_app()
    if not app:
        raise Http404
    return Client(request, app["provider_id"])


def _sso_name() -> str | None:
    app = sso_app()
    return app["name"] if app else None

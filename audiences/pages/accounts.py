"""The pages for accounts, invitations, teams and passwords."""

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.views import PasswordChangeView
from django.contrib.messages.views import SuccessMessageMixin
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse_lazy
from django.views.decorators.http import require_POST

from audiences.core.accounts import credentials
from audiences.core.accounts.forms import AccountForm
from audiences.core.accounts.invitations import Invitation
from audiences.core.accounts.inviting import InvitationForm
from audiences.core.accounts.models import Account, Grant, Team
from audiences.core.accounts.requests import Request
from audiences.pages.common import submitted
from audiences.universes import access
from audiences.universes.teams import TeamPageForm
from audiences.upkeep.schedules.models import Schedule
from workers.core.errors import BadInput


class ChangePassword(SuccessMessageMixin, PasswordChangeView):
    template_name = "accounts/password.html"
    success_url = reverse_lazy("audiences")
    success_message = "Your password is changed, and any API tokens that you had are revoked."


def list_accounts(request: Request) -> HttpResponse:
    access.require_admin(request.user)
    teams = Team.objects.prefetch_related("accounts", "grants__universe")
    accounts = Account.objects.select_related("team").prefetch_related("tokens", "authenticator_set")
    invitations = Invitation.objects.select_related("team")
    return render(request, "accounts/list.html", {"accounts": accounts, "teams": teams, "invitations": invitations})


def invite(request: Request) -> HttpResponse:
    access.require_admin(request.user)
    form = InvitationForm(**submitted(request))
    if form.is_valid():
        # Not a redirect, which would have to store the link.
        return render(request, "accounts/invited.html", {"invited": form.invite(request)})
    context = {"form": form, "has_mail_server": settings.HAS_MAIL_SERVER, "has_teams": Team.objects.exists()}
    return render(request, "accounts/invite.html", context)


@require_POST
def revoke_invitation(request: Request, pk: int) -> HttpResponse:
    access.require_admin(request.user)
    get_object_or_404(Invitation, pk=pk).revoke(by=request.user)
    messages.success(request, "Revoked the invitation. Its link no longer works.")
    return redirect("accounts")


@require_POST
def reset_two_factor(request: Request, pk: int) -> HttpResponse:
    access.require_admin(request.user)
    account = get_object_or_404(Account, pk=pk)
    try:
        credentials.reset_second_factor(account, by=request.user)
    except BadInput as error:
        messages.error(request, str(error))
    else:
        messages.success(request, f"Two-factor sign-in is off for {account}, who can now set it up again.")
    return redirect("account", pk)


@require_POST
def unlink_sso(request: Request, pk: int) -> HttpResponse:
    access.require_admin(request.user)
    account = get_object_or_404(Account, pk=pk)
    credentials.unlink_identity(account, by=request.user)
    messages.success(request, f"Unlinked. The next single sign-on with the address of {account} links it again.")
    return redirect("account", pk)


def edit_account(request: Request, pk: int | None = None) -> HttpResponse:
    access.require_admin(request.user)
    account = get_object_or_404(Account, pk=pk) if pk else None
    form = AccountForm(request.user, instance=account, **submitted(request))
    if form.is_valid():
        if form.save() == request.user:
            update_session_auth_hash(request, form.instance)
        messages.success(request, f"Saved the account {form.instance}.")
        return redirect("accounts")
    owned = {"tokens": account.tokens.all(), "schedules": account.schedule_set.all()} if account else {}
    return render(request, "accounts/account.html", {"form": form, "account": account, **owned})


def edit_team(request: Request, pk: int | None = None) -> HttpResponse:
    access.require_admin(request.user)
    form = TeamPageForm(instance=get_object_or_404(Team, pk=pk) if pk else None, **submitted(request))
    if form.is_valid():
        team = form.save()
        revoked = ", ".join(map(str, form.revoked()))
        note = f" It no longer has any right in {revoked}." if revoked else ""
        messages.success(request, f"Saved the team {team}.{note}")
        return redirect("accounts")
    rights = [field for field in Grant._meta.fields if field.name in Grant.RIGHTS]
    schedules = Schedule.objects.filter(account__team=pk, account__is_superuser=False) if pk else []
    return render(request, "accounts/team.html", {"form": form, "rights": rights, "schedules": schedules})

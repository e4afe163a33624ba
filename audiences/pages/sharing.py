"""The pages that share an audience, and hand it over."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from audiences.core.accounts.requests import Request
from audiences.core.forms import first_error
from audiences.expansions.models import Audience
from audiences.expansions.sharing import SharingForm
from audiences.universes import access
from audiences.upkeep.handing_over import HandOverForm
from workers.core.errors import BadInput


@require_POST
def share_audience(request: Request, pk: int) -> HttpResponse:
    audience = get_object_or_404(access.visible(request.user, Audience), pk=pk)
    form = SharingForm(audience, data=request.POST)
    if not form.is_valid():
        messages.error(request, first_error(form))
        return redirect(audience)
    form.save(request.user)
    teams = ", ".join(map(str, form.shared_with()))
    messages.success(request, f"Shared with {teams}." if teams else "It is shared with no other team.")
    return redirect(audience)


def hand_over_audience(request: Request, pk: int) -> HttpResponse:
    """A GET says what would follow, and a POST does it."""
    audience = get_object_or_404(access.visible(request.user, Audience), pk=pk)
    form = HandOverForm(request.user, audience, data=request.POST if request.method == "POST" else request.GET)
    try:
        if not form.is_valid():
            raise BadInput(first_error(form))
        if request.method != "POST":
            return render(request, "expansions/hand_over.html", {"audience": audience, "form": form})
        form.save()
    except BadInput as error:
        messages.error(request, str(error))
        return redirect(audience)
    messages.success(request, f"Handed {audience} over to {form.cleaned_data['team']}.")
    still_sees_it = access.readable(request.user, Audience).filter(pk=pk).exists()
    return redirect(audience if still_sees_it else "audiences")

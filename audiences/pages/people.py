"""The page that looks up one person."""

from django.core.exceptions import PermissionDenied
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache

from audiences.core.accounts.requests import Request
from audiences.pages.common import submitted
from audiences.pages.universes import heading
from audiences.people.forms import PersonForm
from audiences.universes import access


@never_cache
def find_person(request: Request, pk: int) -> HttpResponse:
    """By POST, so that nobody's details are left in a browser's history or a proxy's log."""
    universe = access.universe(request.user, pk, "view")
    form = PersonForm(request.user, universe, **submitted(request))
    found = None
    if form.is_valid():
        try:
            found = form.look_up()
        except PermissionDenied as refusal:
            form.add_error("person", str(refusal))
    return render(request, "universes/person.html", {**heading(request, universe), "form": form, "found": found})

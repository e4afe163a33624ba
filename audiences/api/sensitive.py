"""The API by which an admin reviews and marks what is sensitive."""

from typing import Any

from ninja import Router

from audiences.api.core import takes, valid
from audiences.api.schemas import UniverseOut
from audiences.core.accounts.requests import Request
from audiences.upkeep.privacy.marks import MarkForm, ReviewForm, admins_universe

router = Router(tags=["Universes"])


@router.get("/{int:pk}/sensitive", openapi_extra=takes(ReviewForm, in_query=True))
def list_sensitive(request: Request, pk: int) -> Any:
    """Its columns, labels, events, categories or items, each with whether it is withheld and why. Admins only."""
    universe = admins_universe(request.user, pk)
    return valid(ReviewForm, request).listing(universe)


@router.post("/{int:pk}/sensitive", response=UniverseOut, openapi_extra=takes(MarkForm))
def mark_sensitive(request: Request, pk: int) -> Any:
    """Admins only."""
    universe = admins_universe(request.user, pk)
    valid(MarkForm, request).save(request.user, universe)
    return universe

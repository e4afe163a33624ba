"""Sharing an audience with other teams, and handing it over."""

from typing import Any

from django.shortcuts import get_object_or_404
from ninja import Router, Schema

from audiences.api.core import takes, valid
from audiences.api.schemas import Named
from audiences.core.accounts.requests import Request
from audiences.expansions.models import Audience
from audiences.expansions.sharing import SharingForm
from audiences.universes import access
from audiences.upkeep.handing_over import HandOverForm

router = Router(tags=["Audiences"])


class SharingOut(Schema):
    team: Named | None
    shared_with: list[Named]
    other_teams: list[Named]


class HandOverOut(Schema):
    team: Named
    consequences: list[str]


def _audience(request: Request, pk: int) -> Audience:
    return get_object_or_404(access.visible(request.user, Audience), pk=pk)


@router.get("/{int:pk}/sharing", response=SharingOut)
def get_sharing(request: Request, pk: int) -> Any:
    """`other_teams` are those that it can be shared with or handed to."""
    form = SharingForm(_audience(request, pk))
    return {"team": form.audience.team, "shared_with": form.shared_with(), "other_teams": list(form.other_teams)}


@router.post("/{int:pk}/sharing", response=SharingOut, openapi_extra=takes(SharingForm))
def share_audience(request: Request, pk: int) -> Any:
    """`teams` are the ids of all that are to share it. An empty list ends the sharing."""
    valid(SharingForm, request, _audience(request, pk)).save(request.user)
    return get_sharing(request, pk)


@router.get("/{int:pk}/hand-over", response=HandOverOut, openapi_extra=takes(HandOverForm, in_query=True))
def preview_hand_over(request: Request, pk: int) -> Any:
    """What handing it to the `team` with this id would do. Nothing changes."""
    form = valid(HandOverForm, request, request.user, _audience(request, pk))
    return {"team": form.cleaned_data["team"], "consequences": form.consequences()}


@router.post("/{int:pk}/hand-over", response=HandOverOut, openapi_extra=takes(HandOverForm))
def hand_over_audience(request: Request, pk: int) -> Any:
    form = valid(HandOverForm, request, request.user, _audience(request, pk))
    consequences = form.consequences()
    form.save()
    return {"team": form.cleaned_data["team"], "consequences": consequences}

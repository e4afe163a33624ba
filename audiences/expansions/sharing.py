"""The form that says which other teams may see and download an audience."""

from typing import Any

from django import forms
from django.db import transaction
from django.db.models import QuerySet

from audiences.core.accounts.models import Account, Grant, Team
from audiences.core.audit import audit
from audiences.expansions.models import Audience


def other_teams(audience: Audience) -> QuerySet[Team]:
    """The teams that can view its universe, except its own."""
    grants = Grant.objects.filter(universe=audience.universe_id, view=True)
    return Team.objects.filter(pk__in=grants.values("team")).exclude(pk=audience.team_id or 0)


class SharingForm(forms.Form):
    teams = forms.ModelMultipleChoiceField(
        Team.objects.none(), label="Share with", required=False, widget=forms.CheckboxSelectMultiple
    )

    def __init__(self, audience: Audience, **options: Any) -> None:
        self.audience = audience
        self.other_teams = other_teams(audience)
        super().__init__(initial={"teams": self.shared_with()}, auto_id="sharing_%s", **options)
        self.fields["teams"].queryset = self.other_teams  # type: ignore[attr-defined]

    def shared_with(self) -> list[Team]:
        return list(self.other_teams.filter(shared_audiences=self.audience))

    @transaction.atomic
    def save(self, account: Account) -> None:
        audience = self.audience
        before = set(audience.shared_with.all())
        chosen = set(self.cleaned_data["teams"])
        audience.shared_with.set(chosen)
        for action, teams in (("shared", chosen - before), ("stopped sharing", before - chosen)):
            for team in sorted(teams, key=str):
                audit(account, action, f"the audience {audience} with {team}", audience.universe)

"""The forms that give a team its rights in each universe."""

from typing import Any

from django import forms
from django.db import transaction

from audiences.core.accounts.models import Grant, Team
from audiences.universes.models import Universe


class TeamForm(forms.ModelForm):
    """A team, and a row of rights for each universe. Any right brings `view` with it."""

    class Meta:
        model = Team
        fields = ("name", "can_add_universes")

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.universes = list(Universe.objects.all())
        grants = self.instance.grants.all() if self.instance.pk else []
        self.held = {grant.universe_id: grant.rights() for grant in grants}
        for universe in self.universes:
            self.fields[f"rights_{universe.pk}"] = forms.MultipleChoiceField(
                label=universe.name,
                choices=[(right, right.capitalize()) for right in Grant.RIGHTS],
                initial=self.held.get(universe.pk, []),
                widget=forms.CheckboxSelectMultiple,
                required=False,
            )

    def rights_in(self, universe: Universe) -> set[str]:
        chosen = self.cleaned_data[f"rights_{universe.pk}"]
        return {"view", *chosen} if chosen else set()

    @transaction.atomic
    def save(self, commit: bool = True) -> Team:
        team = super().save()
        for universe in self.universes:
            rights = self.rights_in(universe)
            flags = {right: right in rights for right in Grant.RIGHTS}
            Grant.objects.update_or_create(flags, team=team, universe=universe)
        return team


class TeamPageForm(TeamForm):
    """The same on the page, where unticking View revokes all of a team's rights in that universe."""

    def revoked(self) -> list[Universe]:
        """The universes in which the team loses every right."""
        return [
            universe
            for universe in self.universes
            if self.held.get(universe.pk) and "view" not in self.cleaned_data[f"rights_{universe.pk}"]
        ]

    def rights_in(self, universe: Universe) -> set[str]:
        return set() if universe in self.revoked() else super().rights_in(universe)

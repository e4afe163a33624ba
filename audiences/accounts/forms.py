from typing import Any

from django import forms
from django.contrib.auth.password_validation import validate_password
from django.db import transaction

from audiences.models import Account, Grant, Team, Universe


class AccountForm(forms.ModelForm):
    new_password = forms.CharField(
        widget=forms.PasswordInput({"autocomplete": "new-password"}), strip=False, validators=[validate_password]
    )

    class Meta:
        model = Account
        fields = ("username", "email", "team", "is_superuser", "is_active")
        labels = {"is_superuser": "Admin", "is_active": "May sign in", "email": "E-mail"}
        help_texts = {
            "username": "",
            "team": "Without a team, only an admin sees anything.",
            "is_superuser": "Sees everything, and manages accounts and jobs.",
            "is_active": "",
        }

    field_order = ("username", "email", "new_password")

    def __init__(self, editor: Account, **options: Any) -> None:
        super().__init__(**options)
        password = self.fields["new_password"]
        password.required = not self.instance.pk
        password.label = "New password" if self.instance.pk else "Password"
        password.help_text = (
            "Leave empty to keep the current one. A new one revokes the account’s API tokens."
            if self.instance.pk
            else "10 characters or more."
        )
        # An admin cannot lock themselves out, so there is always one.
        for name in ("is_superuser", "is_active"):
            self.fields[name].disabled = self.instance == editor

    def save(self, commit: bool = True) -> Account:
        if password := self.cleaned_data["new_password"]:
            self.instance.set_password(password)
        return super().save(commit)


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
    """The page shows View ticked where it is held, so there its absence means that someone unticked it."""

    def revoked(self) -> list[Universe]:
        """Where the team loses every right."""
        return [
            universe
            for universe in self.universes
            if self.held.get(universe.pk) and "view" not in self.cleaned_data[f"rights_{universe.pk}"]
        ]

    def rights_in(self, universe: Universe) -> set[str]:
        return set() if universe in self.revoked() else super().rights_in(universe)

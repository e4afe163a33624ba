"""The form that finds one person."""

from typing import Any

import polars as pl
from django import forms

from audiences.core.accounts.models import Account
from audiences.core.audit import audit
from audiences.people.person import describe
from audiences.universes import access
from audiences.universes.models import Universe
from workers.core.manifest import Summary
from workers.exports.naming import named
from workers.privacy.named import NamedUsers
from workers.universe.directory import NOBODY, directory
from workers.universe.identity import Identity, read_identity

MAX_MATCHES = 20


class PersonForm(forms.Form):
    person = forms.CharField(
        label="Customer id, e-mail or phone",
        max_length=300,
        widget=forms.TextInput({"autocomplete": "off"}),
    )

    def __init__(self, account: Account, universe: Universe, **options: Any) -> None:
        access.require(account, "contacts", universe)
        super().__init__(**options)
        self.account = account
        self.universe = universe

    def look_up(self) -> Summary:
        """The `person`, or None. If several people share what was typed, they are the `matches`."""
        users = self._users_named(self.cleaned_data["person"])
        audit(self.account, "looked up", "a person", self.universe)
        people = users.unique("person", keep="first", maintain_order=True)
        if people.height == 1:
            return {"person": describe(self.account, self.universe, people.row(0, named=True)), "matches": []}
        matches = named(people.select("key").head(MAX_MATCHES), self.universe.identity.path, "contacts")
        return {"person": None, "matches": matches.drop("key").to_dicts()}

    def _users_named(self, typed: str) -> pl.DataFrame:
        """Rows of the identity table."""
        identity = self.universe.identity.path
        users = read_identity(identity)
        key = directory(identity).key(typed)
        if key != NOBODY:
            return users.filter(key=key)
        return NamedUsers.by([typed], Identity.read(identity)).users

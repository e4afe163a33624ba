from typing import Any

from django import forms

from audiences.accounts import access
from audiences.forms import DroppedFile
from audiences.models import Account
from workers.tables.limits import MIN_SEED, SEED


class SeedForm(forms.Form):
    file = DroppedFile(
        SEED,
        label="Your best customers",
        help_text=f"CSV, Excel or text with e-mails, phones or user ids: {MIN_SEED} people at least, ideally 100.",
    )
    universe: forms.Field = forms.ModelChoiceField(None, label="Find lookalikes in", empty_label=None)

    def __init__(self, account: Account, **options: Any) -> None:
        super().__init__(**options)
        self.universes = access.universes(account).exclude(build=None)
        self.fields["universe"].queryset = self.universes  # type: ignore[attr-defined]

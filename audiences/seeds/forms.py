import re
from typing import Any

from django import forms
from django.core.files.base import ContentFile

from audiences.accounts import access
from audiences.forms import DroppedFile
from audiences.models import Account
from workers.manifest import Summary
from workers.seeds.matching import ROLES
from workers.tables.limits import MIN_SEED, SEED


class SeedForm(forms.Form):
    file = DroppedFile(
        SEED,
        label="Your best customers",
        required=False,
        help_text=f"CSV, Excel or text with e-mails, phones or user ids: {MIN_SEED} people at least, ideally 100.",
    )
    pasted = forms.CharField(label="Paste them", required=False, widget=forms.Textarea({"rows": 6}), strip=False)
    universe: forms.Field = forms.ModelChoiceField(None, label="Find lookalikes in", empty_label=None)

    def __init__(self, account: Account, **options: Any) -> None:
        super().__init__(**options)
        self.universes = access.universes(account).exclude(build=None)
        self.fields["universe"].queryset = self.universes  # type: ignore[attr-defined]

    def clean(self) -> None:
        file, pasted = self.cleaned_data.get("file"), self.cleaned_data.get("pasted", "")
        if bool(file) == bool(pasted.strip()) and not self.errors:
            raise forms.ValidationError(
                "Choose a file or paste a list, but not both." if file else "Choose a file first."
            )
        if pasted.strip():
            # One line of addresses, as an e-mail program lists them, is a column too.
            text = pasted if "\n" in pasted.strip() else re.sub(r"[,;\t]\s*|(?<=\S) +(?=[^\s<]+@)", "\n", pasted)
            self.cleaned_data["file"] = ContentFile(text.encode(), "Pasted list.txt")


class CorrectionForm(forms.Form):
    """What each of a seed's columns holds."""

    def __init__(self, columns: list[Summary], **options: Any) -> None:
        super().__init__(**options)
        roles = [("", "Ignore"), *((role, role[0].upper() + role[1:]) for role in ROLES)]
        for position, column in enumerate(columns):
            self.fields[f"column_{position}"] = forms.ChoiceField(
                label=column["name"], choices=roles, initial=column["role"], required=False
            )

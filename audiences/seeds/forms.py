"""The forms that upload a seed, and correct how its columns were read."""

import re
from pathlib import PurePath
from typing import Any

from django import forms
from django.core.files.base import ContentFile, File

from audiences.core.accounts.models import Account
from audiences.core.forms import DroppedFile
from audiences.core.jobs.models import Job
from audiences.core.jobs.submit import submit
from audiences.seeds.models import Seed
from audiences.universes import access
from audiences.universes.models import Universe
from workers.reading.limits import MIN_SEED, SEED
from workers.seeds.matching import ROLES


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
        self.account = account
        self.universes = access.universes(account).exclude(build=None)
        self.fields["universe"].queryset = self.universes  # type: ignore[attr-defined]

    def clean(self) -> None:
        file = self.cleaned_data.get("file")
        pasted = self.cleaned_data.get("pasted", "")
        if bool(file) == bool(pasted.strip()) and not self.errors:
            raise forms.ValidationError(
                "Choose a file or paste a list, but not both." if file else "Choose a file first."
            )
        if pasted.strip():
            text = pasted if "\n" in pasted.strip() else _as_column(pasted)
            self.cleaned_data["file"] = ContentFile(text.encode(), "Pasted list.txt")

    def start(self) -> Job:
        return start_match(self.account, self.cleaned_data["universe"], self.cleaned_data["file"])


def _as_column(line: str) -> str:
    """Split one line of addresses, as an e-mail program lists them, into lines. A comma in a quoted name is kept."""
    return re.sub(r'("[^"]*")|[,;\t]\s*|(?<=\S) +(?=[^\s<]+@)', lambda found: found[1] or "\n", line)


def start_match(account: Account, universe: Universe, file: File) -> Job:
    name = PurePath(file.name or "").stem[:100]
    return submit("match", f"Match {file.name}", account, universe, {"seed": [file]}, name=name)


class CorrectionForm(forms.Form):
    """What each of a seed's columns holds."""

    def __init__(self, seed: Seed, **options: Any) -> None:
        super().__init__(**options)
        self.seed = seed
        roles = [("", "Ignore"), *((role, role[0].upper() + role[1:]) for role in ROLES)]
        for position, column in enumerate(seed.folder.summary["columns"]):
            self.fields[f"column_{position}"] = forms.ChoiceField(
                label=column["name"], choices=roles, initial=column["role"], required=False
            )

    def start(self, account: Account) -> Job:
        seed = self.seed
        roles = list(self.cleaned_data.values())
        return submit(
            "rematch", f"Match {seed} again", account, seed.universe, on_behalf_of=seed, seed=seed.pk, roles=roles
        )

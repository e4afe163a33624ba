"""How many people up to four audiences share."""

from functools import reduce
from itertools import combinations
from typing import Any

import polars as pl
from django import forms

from audiences.core.accounts.models import Account
from audiences.core.wording import reportable_count
from audiences.expansions.models import Audience
from audiences.universes import access
from workers.core.manifest import Summary


def label(audience: Audience) -> str:
    """A name that tells apart audiences from one seed, which often share theirs."""
    size = "" if audience.is_segment else f"{audience.size}, "
    return f"{audience} ({size}no. {audience.pk})"


class OverlapForm(forms.Form):
    audiences: forms.Field = forms.ModelMultipleChoiceField(
        None, widget=forms.CheckboxSelectMultiple, label="Two to four audiences"
    )

    def __init__(self, account: Account, **options: Any) -> None:
        super().__init__(**options)
        self.fields["audiences"].queryset = access.visible(account, Audience)  # type: ignore[attr-defined]
        self.fields["audiences"].label_from_instance = label  # type: ignore[attr-defined]

    def clean_audiences(self) -> Any:
        chosen = self.cleaned_data["audiences"]
        if not 2 <= len(chosen) <= 4 or len({audience.universe_id for audience in chosen}) > 1:
            raise forms.ValidationError("Choose two to four audiences of one universe.")
        return chosen

    def overlaps(self) -> list[Summary]:
        """The overlap of each combination of two or more of the chosen audiences."""
        people = {audience: audience.people().select("key") for audience in self.cleaned_data["audiences"]}
        found = []
        for size in range(2, len(people) + 1):
            for group in combinations(people, size):
                counts = _overlap([people[audience] for audience in group])
                found.append({"audiences": [label(audience) for audience in group], **counts})
        return found


def _overlap(lists: list[pl.DataFrame]) -> Summary:
    """How many `people` are in all the lists, and their `share` of the smallest. Both are None for 1 to 9."""
    in_all = reduce(lambda some, others: some.join(others, on="key"), lists)
    if in_all.is_empty():
        return {"people": 0, "share": 0.0}
    people = reportable_count(in_all.height)
    if people is None:
        return {"people": None, "share": None}
    return {"people": people, "share": people / min(keys.height for keys in lists)}

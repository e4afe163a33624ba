"""How many people up to four audiences share."""

from functools import reduce
from itertools import combinations
from typing import Any

from django import forms

from audiences.core.accounts.models import Account
from audiences.expansions.models import Audience
from audiences.universes import access
from workers.core.manifest import Summary


def label(audience: Audience) -> str:
    """Audiences from one seed often share a name."""
    return f"{audience} ({audience.size}, no. {audience.pk})"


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
        """For each combination. A count under ten is None."""
        people = {audience: audience.people().select("key") for audience in self.cleaned_data["audiences"]}
        found = []
        for group in (group for size in range(2, len(people) + 1) for group in combinations(people, size)):
            shared = reduce(lambda some, others: some.join(others, on="key"), (people[one] for one in group)).height
            smallest = min(people[one].height for one in group)
            counts = {"people": shared, "share": shared / smallest} if shared >= 10 else {"people": None, "share": None}
            found.append({"audiences": list(map(label, group)), **counts})
        return found

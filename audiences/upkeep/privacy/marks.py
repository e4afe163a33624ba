"""The forms on which an admin marks what is sensitive."""

from typing import Any

import polars as pl
from django import forms
from django.core.paginator import Paginator
from django.db import transaction

from audiences.core.accounts.models import Account
from audiences.core.audit import audit
from audiences.universes import access
from audiences.universes.models import Universe
from workers.universe.sensitive.policy import Kind
from workers.universe.sensitive.review import explained, review

KINDS = {"column": "Columns", "label": "Labels", "event": "Events", "category": "Categories", "item": "Items"}
MARKS = {"sensitive": True, "not-sensitive": False, "automatic": None}
PER_PAGE = 50


def admins_universe(account: Account, pk: int) -> Universe:
    access.require_admin(account)
    return access.universe(account, pk, "view")


class ReviewForm(forms.Form):
    kind = forms.ChoiceField(choices=KINDS, required=False)
    search = forms.CharField(required=False, help_text="Part of a name, an item's title or its category.")
    page = forms.IntegerField(min_value=1, required=False)

    def listing(self, universe: Universe) -> dict[str, Any]:
        """One page of the names that can be marked. An invalid field gets its default."""
        kind: Kind = self.cleaned_data.get("kind") or "column"
        search = self.cleaned_data.get("search", "")
        rows = review(universe.latest_version.folder.path, universe.policy, kind, search)
        page = Paginator(range(rows.height), PER_PAGE).get_page(self.cleaned_data.get("page"))
        return {
            "kind": kind,
            "search": search,
            "count": rows.height,
            "withheld": rows.select(pl.sum("withheld")).item(),
            "page": page.number,
            "pages": page.paginator.num_pages,
            "items": explained(rows.slice((page.number - 1) * PER_PAGE, PER_PAGE)),
        }


class MarkForm(forms.Form):
    kind = forms.ChoiceField(choices=KINDS)
    name = forms.CharField(max_length=2000, strip=False, help_text="For an item, its id.")
    mark = forms.ChoiceField(choices=[(mark, mark) for mark in MARKS], help_text="automatic takes a mark away.")

    @transaction.atomic
    def save(self, account: Account, universe: Universe) -> str:
        """Save the mark, and return what was done, in words."""
        kind = self.cleaned_data["kind"]
        name = self.cleaned_data["name"]
        mark = self.cleaned_data["mark"]
        # Read again under a lock, so that two admins keep each other's marks.
        universe.settings = Universe.objects.select_for_update().get(pk=universe.pk).settings
        policy = universe.policy.with_mark(kind, name, MARKS[mark])
        done = f"the {kind} “{name}” as {mark.replace('-', ' ')}"
        if policy != universe.policy:
            universe.settings.pop("sensitive_marks", None)
            if policy.sensitive_marks:
                universe.settings["sensitive_marks"] = policy.sensitive_marks
            universe.save(update_fields=["settings"])
            audit(account, "marked", done, universe)
        return done

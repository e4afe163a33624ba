"""The forms that opt people out, look one up, and forget them."""

from typing import Any

import polars as pl
from django import forms
from django.core.files.base import ContentFile

from audiences.core.accounts.models import Account
from audiences.core.audit import audit
from audiences.core.forms import DroppedFile
from audiences.core.jobs.models import Job
from audiences.core.jobs.submit import submit
from audiences.universes import access
from audiences.universes.models import Universe
from workers.exports.naming import named
from workers.privacy.lookup import look_up
from workers.privacy.named import NamedUsers
from workers.reading.limits import SEED
from workers.universe.identity import Identity

MAX_SHOWN = 200
MAX_LINES_SHOWN = 20


class OptOutForm(forms.Form):
    file = DroppedFile(SEED, label="People who opted out", help_text="Any list of e-mails, phones or customer ids.")
    reverse = forms.BooleanField(label="These people have opted back in", required=False)

    def start(self, account: Account, universe: Universe) -> Job:
        uploads = {"people": [self.cleaned_data["file"]]}
        reverse = self.cleaned_data["reverse"]
        return submit("opt-out", f"Opt-outs in {universe}", account, universe, uploads, reverse=reverse)


class LookUpForm(forms.Form):
    person = forms.CharField(label="A customer id, e-mail, phone or SHA-256 hash", max_length=300)

    def look_up(self, account: Account, universe: Universe) -> dict[str, Any]:
        access.require(account, "contacts", universe)
        audit(account, "looked up", "a person's consent", universe)
        return look_up(universe.identity.path, self.cleaned_data["person"])


class ForgetForm(forms.Form):
    people = forms.CharField(
        label="People to forget",
        widget=forms.Textarea({"rows": 4}),
        help_text="A customer id, e-mail or phone on each line.",
    )
    confirm = forms.IntegerField(
        widget=forms.HiddenInput,
        required=False,
        min_value=0,
        help_text="The number of users to erase, where a line reaches more than one person.",
    )

    def review(self, account: Account, universe: Universe) -> dict[str, Any]:
        """Who would be erased, for the page that asks to confirm. Users from ambiguous lines come first."""
        identity = universe.identity.path
        found = NamedUsers.by(self.cleaned_data["people"].splitlines(), Identity.read(identity))
        shown = access.shown(account, universe)
        audit(account, "looked up", "who would be forgotten", universe)
        # An id beside the e-mail or phone that was typed would lead to that person's history.
        listed = found.users if shown == "contacts" else found.users_named_by_id
        users = listed.select("line", "key", is_wide=pl.col("line").is_in(found.ambiguous_lines.implode()))
        first = users.sort(~pl.col("is_wide"), "line").unique("key", keep="first", maintain_order=True)
        first = first.head(MAX_SHOWN)
        unknown = found.identifiers.join(found.users, on="line", how="anti")["line"].unique().sort()
        return {
            "count": found.count,
            "wide": found.ambiguous_lines.head(MAX_LINES_SHOWN).to_list(),
            "unknown": len(unknown),
            "unknown_lines": unknown.head(MAX_LINES_SHOWN).to_list(),
            "users": first.join(named(first, identity, shown), on="key", maintain_order="left").to_dicts(),
            "unlisted": found.count - listed["key"].n_unique(),
        }

    def start(self, account: Account, universe: Universe) -> Job:
        # As a file, which is deleted; a job's arguments are kept.
        uploads = {"people": [ContentFile(self.cleaned_data["people"].encode(), "people.txt")]}
        confirmed = self.cleaned_data["confirm"] or 0
        return submit("forget", f"Forget people in {universe}", account, universe, uploads, confirmed=confirmed)

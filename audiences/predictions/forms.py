"""The form that asks for an audience of those who are likely to act or to spend."""

from collections.abc import Mapping
from typing import Any

from django import forms

from audiences.core.accounts.models import Account
from audiences.core.jobs.models import Job
from audiences.core.jobs.submit import submit
from audiences.expansions.forms import FiltersForm, SizeField
from audiences.expansions.models import Audience
from audiences.seeds.models import Seed
from audiences.universes import access
from audiences.universes.models import Universe
from workers.predictions import AUTO, TITLES
from workers.reading.events import PURCHASES, event_name


class PredictForm(FiltersForm):
    event = forms.CharField(label="Who will", max_length=60, required=False)
    value = forms.BooleanField(label="Rank by how much they will spend", required=False)
    days = forms.IntegerField(
        label="Within … days",
        min_value=1,
        max_value=3650,
        initial=30,
        help_text="Counted from the last day in your data.",
    )
    size = SizeField(
        initial="10%", help_text="A share of the universe, or a number of people. You can download other sizes later."
    )
    name = forms.CharField(max_length=120, required=False, help_text="By default, the event and the days.")
    model = forms.ChoiceField(choices=TITLES.items(), initial=AUTO, help_text="Automatic blends the others.")

    def __init__(self, universe: Universe, account: Account | None = None, **options: Any) -> None:
        self.universe = universe
        self.account = account
        self.events = timed_events(universe)
        seeds = Seed.objects.none()
        if account:
            seeds = access.visible(account, Seed).filter(universe=universe, team=account.team)
        purchase = next((name for name in self.events if name in PURCHASES), None)
        audiences = access.visible(account, Audience).filter(team=account.team) if account else Audience.objects.none()
        super().__init__(seeds, audiences, universe.latest_version, initial={"event": purchase}, **options)
        self.fields["event"].widget = forms.Select(choices=[(name, name.replace("_", " ")) for name in self.events])

    def clean(self) -> None:
        event = event_name(self.cleaned_data.get("event") or "")
        self.cleaned_data["event"] = event
        if not self.cleaned_data.get("value"):
            if not event and "event" not in self.errors:
                self.add_error("event", "Name the event to predict, such as purchase.")
        elif not event:
            self.cleaned_data["event"] = "purchase"
        elif event not in PURCHASES:
            self.add_error("event", f"Spend comes from purchases, and “{event}” is not one.")

    def arguments(self) -> dict[str, Any]:
        chosen = {name: self.cleaned_data[name] for name in ("event", "days", "model", "value")}
        name = self.cleaned_data["name"] or default_name(chosen)
        return {**chosen, "name": name, "size": str(self.cleaned_data["size"]), "filters": self.filters()}

    @property
    def title(self) -> str:
        return f"Predict {'spend' if self.cleaned_data['value'] else self.cleaned_data['event']}"

    def start(self) -> Job:
        assert self.account
        uploads = {"exclude": [self.cleaned_data["exclude"]]}
        return submit("predict", self.title, self.account, self.universe, uploads, **self.arguments())


def default_name(chosen: Mapping[str, Any]) -> str:
    what = "spend most" if chosen["value"] else chosen["event"].replace("_", " ")
    return f"Likely to {what} within {chosen['days']} days"


def timed_events(universe: Universe) -> list[str]:
    """What can be predicted: the events that have times, and the outcomes of impressions."""
    tables = universe.latest_version.folder.summary["tables"]
    columns = {name: {column["name"] for column in table["columns"]} for name, table in tables.items()}
    events = []
    if "timestamp" in columns.get("events", ()):
        events = [event["name"] for event in universe.events()] or ["purchase"]
    outcomes = [name for name in ("convert", "click", "like", "complete") if name in columns.get("impressions", ())]
    return list(dict.fromkeys([*events, *outcomes]))

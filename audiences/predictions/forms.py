from typing import Any

from django import forms

from audiences.expansions.forms import SizeField
from audiences.jobs.submit import submit
from audiences.models import Account, Job, Universe
from workers.intent import AUTO, TITLES
from workers.tables.events import PURCHASES, event_name


class PredictForm(forms.Form):
    event = forms.CharField(label="Who will", max_length=60)
    days = forms.IntegerField(
        label="Within … days",
        min_value=1,
        max_value=3650,
        initial=30,
        help_text="Counted from the universe's last day.",
    )
    size = SizeField(
        initial="10%", help_text="A share of the universe, or a number of people. You can download other sizes later."
    )
    name = forms.CharField(max_length=120, required=False, help_text="By default, the event and the days.")
    model = forms.ChoiceField(choices=TITLES.items(), initial=AUTO, help_text="Automatic blends the others.")

    def __init__(self, universe: Universe, **options: Any) -> None:
        self.universe, self.events = universe, _timed_events(universe)
        super().__init__(initial={"event": next((name for name in self.events if name in PURCHASES), None)}, **options)
        self.fields["event"].widget = forms.Select(choices=[(name, name.replace("_", " ")) for name in self.events])

    def arguments(self) -> dict[str, Any]:
        chosen = {
            **self.cleaned_data,
            "size": str(self.cleaned_data["size"]),
            "event": event_name(self.cleaned_data["event"]),
        }
        return {
            **chosen,
            "name": chosen["name"] or f"Likely to {chosen['event'].replace('_', ' ')} within {chosen['days']} days",
        }

    def start(self, account: Account) -> Job:
        return submit("predict", f"Predict {self.cleaned_data['event']}", account, self.universe, **self.arguments())


def _timed_events(universe: Universe) -> list[str]:
    tables = universe.latest_version.folder.summary["tables"]
    columns = {name: {column["name"] for column in table["columns"]} for name, table in tables.items()}
    named = [event["name"] for event in universe.events()] or ["purchase"]
    outcomes = [name for name in ("convert", "click", "like", "complete") if name in columns.get("impressions", ())]
    return list(dict.fromkeys([*(named if "timestamp" in columns.get("events", ()) else []), *outcomes]))

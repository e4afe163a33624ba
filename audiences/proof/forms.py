from typing import Any

from django import forms
from django.utils import timezone

from audiences.forms import DroppedFile
from audiences.jobs.submit import submit
from audiences.models import Account, Experiment, Job
from workers.reading.limits import SEED


class ResultForm(forms.Form):
    file = DroppedFile(
        SEED,
        label="Who converted",
        required=False,
        help_text="E-mails, phones or ids; with dates and values if you have them.",
    )
    event = forms.ChoiceField(label="Or use the universe's events", required=False)
    start = forms.DateField(label="From", widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"))
    end = forms.DateField(label="To, inclusive", widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"))
    cost = forms.FloatField(label="What the campaign cost", required=False, min_value=0)

    def __init__(self, experiment: Experiment, **options: Any) -> None:
        days = {"start": experiment.created_at, "end": min(experiment.ends_at, timezone.now())}
        earlier = {name: experiment.result[name] for name in experiment.result.keys() & {"start", "end", "cost"}}
        super().__init__(initial={**{name: moment.date() for name, moment in days.items()}, **earlier}, **options)
        self.experiment = experiment
        names = [event["name"] for event in experiment.universe.events()]
        self.fields["event"].choices = [("", "No"), *zip(names, names, strict=True)]  # type: ignore[attr-defined]

    def clean(self) -> None:
        chosen = self.cleaned_data
        if not self.errors and bool(chosen["file"]) == bool(chosen["event"]):
            raise forms.ValidationError("Upload who converted, or choose an event, but not both.")
        if not self.errors and chosen["end"] < chosen["start"]:
            raise forms.ValidationError("The window ends before it starts.")

    def measure(self, account: Account) -> Job:
        chosen, experiment = self.cleaned_data, self.experiment
        window = {"start": chosen["start"].isoformat(), "end": chosen["end"].isoformat()}
        asked = {"event": chosen["event"], "cost": chosen["cost"], **window}
        uploads = {"conversions": [chosen["file"]]}
        return submit(
            "measure",
            f"Measure {experiment}",
            account,
            experiment.universe,
            uploads,
            on_behalf_of=experiment,
            experiment=experiment.pk,
            asked=asked,
        )

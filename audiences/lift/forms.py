"""The form that says who converted, and starts the job that measures a test's lift."""

from typing import Any

from django import forms

from audiences.core.accounts.models import Account
from audiences.core.forms import DroppedFile
from audiences.core.jobs.models import Job
from audiences.core.jobs.submit import submit
from audiences.lift.models import LiftTest
from workers.reading.limits import SEED
from workers.reading.recipe import Recipe

MAX_DAYS = 1000


class ResultForm(forms.Form):
    file = DroppedFile(
        SEED,
        label="Who converted",
        required=False,
        help_text="An orders export, or a list of e-mails, phones or ids.",
    )
    review = forms.BooleanField(label="Show me how the file is read first", required=False)
    event = forms.ChoiceField(label="Or use the universe's events", required=False)
    start = forms.DateField(label="From", widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"))
    end = forms.DateField(label="To, inclusive", widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"))
    cost = forms.FloatField(label="What the campaign cost", required=False, min_value=0)

    def __init__(self, lift_test: LiftTest, **options: Any) -> None:
        # The test's own days, since a window that is picked after a look at the results proves less.
        window = {"start": lift_test.first_day, "end": lift_test.last_day}
        super().__init__(initial={**window, "cost": lift_test.result.get("cost")}, **options)
        self.lift_test = lift_test
        names = [event["name"] for event in lift_test.universe.events()]
        self.fields["event"].choices = [("", "No"), *zip(names, names, strict=True)]  # type: ignore[attr-defined]

    def clean(self) -> None:
        if self.errors:
            return
        chosen = self.cleaned_data
        if bool(chosen["file"]) == bool(chosen["event"]):
            raise forms.ValidationError("Upload who converted, or choose an event, but not both.")
        if chosen["end"] < chosen["start"]:
            raise forms.ValidationError("The window ends before it starts.")
        if (chosen["end"] - chosen["start"]).days >= MAX_DAYS:
            raise forms.ValidationError(f"A window may be up to {MAX_DAYS:,} days long.")

    def measure(self, account: Account) -> Job:
        chosen = self.cleaned_data
        lift_test = self.lift_test
        window = {"start": chosen["start"].isoformat(), "end": chosen["end"].isoformat()}
        asked = {"event": chosen["event"], "cost": chosen["cost"], **window}
        uploads = {"conversions": [chosen["file"]]}
        for earlier in lift_test.waiting_jobs():
            earlier.cancel()
        return submit(
            "measure",
            f"Measure {lift_test}",
            account,
            lift_test.universe,
            uploads,
            on_behalf_of=lift_test,
            experiment=lift_test.pk,
            asked=asked,
            recipe=self._recipe(),
            ask="always" if chosen["review"] else "",
        )

    def _recipe(self) -> dict[str, Any]:
        """The test's saved answers. Amounts must be in the universe's currency, and local phones of its country."""
        universe = self.lift_test.universe
        known = Recipe.parse(universe.recipe)
        currency = universe.currency.lower() or known.currency
        return {**self.lift_test.recipe, "country": known.country, "currency": currency}

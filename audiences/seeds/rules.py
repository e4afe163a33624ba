"""The form that makes a seed by a rule, with its live count."""

from typing import Any

from django import forms

from audiences.core.accounts.models import Account
from audiences.core.jobs.models import Job
from audiences.core.jobs.submit import submit
from audiences.universes.models import Universe
from workers.core.errors import BadInput
from workers.core.manifest import Summary
from workers.expansion.filters import has_timed_events
from workers.reading.limits import MIN_SEED
from workers.seeds.rules import RULES, choices, possible_rules


class RuleForm(forms.Form):
    percent = forms.FloatField(label="The top % of those who spent anything", min_value=0.01, max_value=100, initial=10)
    category = forms.ChoiceField()
    trait = forms.ChoiceField()
    item = forms.CharField(label="The product's name or id", max_length=300, widget=forms.TextInput({"list": "items"}))
    days = forms.IntegerField(
        label="In the last … days",
        min_value=1,
        max_value=36_500,
        required=False,
        help_text="Counted back from the universe's last day. Empty means ever.",
    )

    def __init__(self, universe: Universe, rule: str, **options: Any) -> None:
        super().__init__(**options)
        self.universe = universe
        self.rule = rule
        self.records = universe.records(universe.serving_build().version)
        possible = possible_rules(self.records)
        if rule not in possible:
            raise BadInput(f"The rules that {universe} has the data for are: {', '.join(possible) or 'none'}.")
        self.fields = {name: self.fields[name] for name in RULES[rule].asks}
        for name, field in self.fields.items():
            if isinstance(field, forms.ChoiceField):
                field.choices = [(answer, answer) for answer in self.choices(name)]

    def offered(self) -> list[forms.BoundField]:
        """The fields to show. The one for days is left out where events have no times."""
        has_times = has_timed_events(self.records.version)
        return [field for field in self if field.name != "days" or has_times or field.errors]

    def choices(self, ask: str) -> list[str]:
        return choices(self.records, ask)

    def count(self) -> Summary:
        picked = RULES[self.rule].pick(self.records, **self.cleaned_data)
        count = picked.people.height
        if count < MIN_SEED:
            return {"people": None, "text": f"Fewer than {MIN_SEED} people, which is too few for a seed."}
        text = f"{count:,} people, {count / self.universe.serving_build().users:.1%} of {self.universe}."
        if picked.unlike.height >= MIN_SEED:
            text += f" {picked.unlike.height:,} saw it and did not click."
        return {"people": count, "text": text}

    def start(self, account: Account) -> Job:
        title = f"Pick a seed: {RULES[self.rule].title.lower()}"
        return submit("rule", title, account, self.universe, rule=self.rule, answers=self.cleaned_data)

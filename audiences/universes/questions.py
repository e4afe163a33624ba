"""Forms for what a load asks: an orders export's mapping, what consent columns mean, and a sharp drop in size."""

from typing import Any

from django import forms

from workers.errors import BadInput
from workers.manifest import Summary
from workers.reading.consent import MEANINGS
from workers.reading.mapping import FIELDS, check_mapping


class AnswerForm(forms.Form):
    def __init__(self, question: Summary, **options: Any) -> None:
        super().__init__(**options)
        self.question = question
        if orders := question.get("orders"):
            columns = [
                (c["name"], f"{c['name']} ({c['sample']})" if c["sample"] else c["name"]) for c in orders["columns"]
            ]
            for name, field in FIELDS.items():
                self.fields[f"map_{name}"] = forms.ChoiceField(
                    label=field.title, choices=[("", "None"), *columns], initial=orders["mapping"][name], required=False
                )
            self.fields["profile"] = forms.MultipleChoiceField(
                label="Columns that describe the customer",
                choices=[(name, name) for name, _ in columns],
                initial=orders["profile"],
                widget=forms.CheckboxSelectMultiple,
                required=False,
            )
        for column in question.get("consent", ()):
            seen = ", ".join(f"{value[:30]} ({rows:,})" for value, rows in column["values"])
            self.fields[f"consent_{column['name']}"] = forms.ChoiceField(
                label=f"{column['title']}: {seen}",
                choices=MEANINGS.items(),
                initial=column["meaning"],
                widget=forms.RadioSelect,
            )

    def mapping_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name.startswith("map_")]

    def consent_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name.startswith("consent_")]

    def _under(self, prefix: str) -> dict[str, str]:
        return {
            name.removeprefix(prefix): value for name, value in self.cleaned_data.items() if name.startswith(prefix)
        }

    def clean(self) -> None:
        try:
            if self.question.get("orders"):
                check_mapping(self._under("map_"))
        except BadInput:
            raise forms.ValidationError("Choose the customer's e-mail or id, and the product's code or name.") from None

    def answered(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The job's arguments, with these answers."""
        if "smaller" in self.question:
            return {**arguments, "approved": True}
        recipe = {**arguments["recipe"], "consent": self._under("consent_")}
        if self.question.get("orders"):
            recipe |= {"mapping": self._under("map_"), "profile": self.cleaned_data["profile"]}
        return {**arguments, "recipe": recipe, "ask": ""}

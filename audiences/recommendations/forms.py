from typing import Any

from django import forms

from audiences.core.accounts.models import Account
from audiences.core.forms import as_form_error
from audiences.core.jobs.models import Job
from audiences.core.jobs.submit import submit
from audiences.expansions.forms import SizeField
from audiences.recommendations.models import Recommender
from audiences.universes.models import Universe
from workers.expansion.methods import DEFAULT_METHOD
from workers.recommendations import SOURCES, TEACHERS
from workers.seeds.rules import check_item
from workers.segments.choices import product_names
from workers.segments.vocabulary import item_title

MAX_AUDIENCE_NAME = 100


class PrepareForm(forms.Form):
    repeats = forms.BooleanField(label="Also recommend what a person has had before", initial=False, required=False)
    click_ranker = forms.BooleanField(
        label="Rank with the click ranker that serves, if there is one", initial=True, required=False
    )
    teacher = forms.ChoiceField(label="The shortlist learns from", choices=TEACHERS.items(), initial="outcomes")
    without = forms.MultipleChoiceField(
        label="Sources to switch off",
        choices=[(name, source.title) for name, source in SOURCES.items()],
        initial=[],
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )

    def __init__(self, universe: Universe, **options: Any) -> None:
        super().__init__(initial=current_options(universe), **options)
        self.universe = universe

    def clean_without(self) -> list[str]:
        if set(self.cleaned_data["without"]) == set(SOURCES):
            raise forms.ValidationError("Leave at least one source on.")
        return self.cleaned_data["without"]

    def start(self, account: Account) -> Job:
        return start_preparing(self.universe, account, self.cleaned_data)


def current_options(universe: Universe) -> dict[str, Any]:
    """The options of the universe's recommender, or the form's defaults if it has none."""
    saved = Recommender.objects.filter(universe=universe).values_list("options", flat=True).first()
    return saved or {name: field.initial for name, field in PrepareForm.base_fields.items()}


def start_preparing(
    universe: Universe, account: Account | None, options: dict[str, Any], scheduled_by: Job | None = None
) -> Job:
    return submit(
        "prepare",
        f"Prepare recommendations for {universe}",
        account,
        universe,
        on_behalf_of=scheduled_by,
        options=options,
        scheduled=bool(scheduled_by),
    )


class ItemAudienceForm(forms.Form):
    item = forms.CharField(label="The product's name or id", max_length=300, widget=forms.TextInput({"list": "items"}))
    size = SizeField(
        initial="5%", help_text="A share of the universe, or a number of people. You can download other sizes later."
    )

    def __init__(self, universe: Universe, **options: Any) -> None:
        super().__init__(**options)
        self.universe = universe

    def titles(self) -> list[str]:
        return product_names(self.universe.records(self.universe.latest_version))

    def clean_item(self) -> str:
        with as_form_error():
            records = self.universe.records(self.universe.serving_build().version)
            check_item(records, self.cleaned_data["item"])
        return self.cleaned_data["item"]

    def start(self, account: Account) -> Job:
        item = self.cleaned_data["item"]
        title = item_title(self.universe.records(self.universe.latest_version), item)
        return submit(
            "expand",
            f"Find the audience for {title}",
            account,
            self.universe,
            rule={"rule": "fans", "answers": {"item": item}},
            name=f"For {title}"[:MAX_AUDIENCE_NAME],
            method=DEFAULT_METHOD,
            size=str(self.cleaned_data["size"]),
            options={"item": item},
        )

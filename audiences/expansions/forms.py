"""The forms that ask for an audience, rename it, and turn its scheduled refresh on or off."""

from typing import Any

from django import forms
from django.db.models import QuerySet

from audiences.core.accounts.models import Account
from audiences.core.forms import Checkboxes, DroppedFile, as_form_error
from audiences.core.jobs.models import Job
from audiences.core.jobs.submit import submit
from audiences.expansions.models import Audience
from audiences.seeds.models import Seed
from audiences.universes import access
from audiences.universes.models import Version
from workers.expansion.filters import NO_COUNTRIES, NO_TIMES, country_column, has_timed_events
from workers.expansion.methods import DEFAULT_METHOD, METHODS
from workers.exports.size import Size
from workers.reading.limits import SEED


class SizeField(forms.CharField):
    def clean(self, value: Any) -> Size | None:
        text = super().clean(value)
        if not text:
            return None
        with as_form_error():
            return Size.parse(text)


class FiltersForm(forms.Form):
    """Who may be in an audience of any kind."""

    exclude = DroppedFile(
        SEED, label="People to leave out", required=False, help_text="Those who opted out always are."
    )
    excluded_seeds: forms.Field = forms.ModelMultipleChoiceField(
        None, label="Other seeds to leave out", required=False, widget=Checkboxes
    )
    only_segments: forms.Field = forms.ModelMultipleChoiceField(
        None, label="Only people in all of these segments", required=False, widget=Checkboxes
    )
    excluded_segments: forms.Field = forms.ModelMultipleChoiceField(
        None, label="Segments to leave out", required=False, widget=Checkboxes
    )
    countries = forms.CharField(
        label="Only in these countries", required=False, max_length=2000, help_text="Such as US, GB."
    )
    active_days = forms.IntegerField(
        label="Only those active in the last … days", required=False, min_value=1, max_value=36_500
    )

    def __init__(
        self, other_seeds: QuerySet[Seed], audiences: QuerySet[Audience], version: Version, **options: Any
    ) -> None:
        super().__init__(**options)
        self.version = version
        self.other_seeds = other_seeds
        self.fields["excluded_seeds"].queryset = other_seeds  # type: ignore[attr-defined]
        self.segments = audiences.filter(universe=version.universe_id, method=Audience.SEGMENT)
        for name in ("only_segments", "excluded_segments"):
            self.fields[name].queryset = self.segments  # type: ignore[attr-defined]

    def has_countries(self) -> bool:
        return country_column(self.version.folder.path) is not None

    def has_times(self) -> bool:
        return has_timed_events(self.version.folder.path)

    def clean_countries(self) -> str:
        if self.cleaned_data["countries"] and not self.has_countries():
            raise forms.ValidationError(NO_COUNTRIES)
        return self.cleaned_data["countries"]

    def clean_active_days(self) -> int | None:
        if self.cleaned_data["active_days"] and not self.has_times():
            raise forms.ValidationError(NO_TIMES)
        return self.cleaned_data["active_days"]

    def filters(self) -> dict[str, Any]:
        chosen = self.cleaned_data
        return {
            "active_days": chosen["active_days"],
            "countries": [country.strip() for country in chosen["countries"].split(",") if country.strip()],
            "excluded_seeds": [other.pk for other in chosen["excluded_seeds"]],
            "only_segments": [segment.pk for segment in chosen["only_segments"]],
            "excluded_segments": [segment.pk for segment in chosen["excluded_segments"]],
        }


class AudienceForm(FiltersForm):
    name = forms.CharField(max_length=120)
    size = SizeField(
        initial="5%", help_text="A share of the universe, or a number of people. You can download other sizes later."
    )
    method = forms.ChoiceField(choices=METHODS.items(), initial=DEFAULT_METHOD)
    unlike = DroppedFile(
        SEED, label="People to be unlike", required=False, help_text="Such as those who churned, or returned a lot."
    )
    weigh = forms.BooleanField(label="Give more weight to members of higher value", initial=True, required=False)
    restricted = forms.BooleanField(
        label="This is for housing, employment or credit",
        required=False,
        help_text="Age, gender and postcode are then not used.",
    )

    def __init__(self, account: Account, seed: Seed, **options: Any) -> None:
        others = access.visible(account, Seed).filter(universe=seed.universe, team=seed.team).exclude(pk=seed.pk)
        audiences = access.visible(account, Audience).filter(team=seed.team)
        super().__init__(
            others, audiences, seed.universe.built_version, initial={"name": f"Like {seed.name}"[:120]}, **options
        )
        self.account = account
        self.seed = seed

    def start(self) -> Job:
        chosen = self.cleaned_data
        seed = self.seed
        uploads = {role: [chosen[role]] for role in ("exclude", "unlike")}
        arguments = {
            "name": chosen["name"],
            "method": chosen["method"],
            "size": str(chosen["size"]),
            "options": {"weigh": chosen["weigh"], "restricted": chosen["restricted"], **self.filters()},
        }
        return submit(
            "expand",
            f"Find people like {seed}",
            self.account,
            seed.universe,
            uploads,
            on_behalf_of=seed,
            seed=seed.pk,
            **arguments,
        )


class RefreshForm(forms.ModelForm):
    class Meta:
        model = Audience
        fields = ("refreshes",)

    def save(self, commit: bool = True) -> Audience:
        # Only this field, since a refresh may be rewriting the others.
        self.instance.save(update_fields=["refreshes"])
        return self.instance


class RenameForm(forms.ModelForm):
    class Meta:
        model = Audience
        fields = ("name",)

    def save(self, commit: bool = True) -> Audience:
        self.instance.save(update_fields=["name"])
        return self.instance

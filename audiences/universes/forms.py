from dataclasses import Field, fields
from typing import Any

from django import forms
from django.conf import settings

from audiences.forms import DroppedFiles
from audiences.models import Universe
from audiences.universes.models import check_name
from workers.errors import BadInput
from workers.settings import Settings
from workers.tables.limits import TABLE, Limits

DATE_ORDERS = [("", "Tell from the file"), ("day-first", "1 February"), ("month-first", "2 January")]
DECIMAL_MARKS = [("", "Tell from the file"), (".", "Point: 1,234.5"), (",", "Comma: 1.234,5")]


class LoadForm(forms.Form):
    name = forms.CharField(max_length=80, help_text="Your shop, site or app.")
    tables = DroppedFiles(
        Limits("an upload in the browser", settings.MAX_UPLOAD_BYTES, TABLE.rows),
        help_text="One zip, or CSV, Excel and Parquet files named after their tables, such as users.csv.",
    )
    keep_others = forms.BooleanField(label="Keep the tables that I am not uploading", initial=True, required=False)
    then_build = forms.BooleanField(label="Build as soon as it is loaded", initial=True, required=False)
    dates = forms.ChoiceField(label="01/02/2026 means", choices=DATE_ORDERS, required=False)
    decimal = forms.ChoiceField(label="Decimal mark", choices=DECIMAL_MARKS, required=False)

    def __init__(self, universe: Universe | None, **options: Any) -> None:
        super().__init__(**options)
        del self.fields["name" if universe else "keep_others"]

    def clean_name(self) -> str:
        name = self.cleaned_data["name"]
        try:
            check_name(name)
        except BadInput as error:
            raise forms.ValidationError(str(error)) from None
        if Universe.objects.filter(name=name).exists():
            raise forms.ValidationError("That name is taken. To update a universe, upload from its own page.")
        return name


class SettingsForm(forms.Form):
    """A field for each of `Settings`. Only an admin names a path on the server."""

    def __init__(self, universe: Universe, is_admin: bool, **options: Any) -> None:
        super().__init__(initial=universe.settings, **options)
        self.specs = [spec for spec in fields(Settings) if is_admin or not spec.metadata.get("admin_only")]
        self.fields.update({spec.name: _field_for(spec) for spec in self.specs})

    def by_stage(self) -> dict[str, list[forms.BoundField]]:
        stages: dict[str, list[forms.BoundField]] = {}
        for spec in self.specs:
            stages.setdefault(spec.metadata["stage"], []).append(self[spec.name])
        return stages


def _field_for(spec: Field[Any]) -> forms.Field:
    default = f" Default: {spec.default}." if spec.default != "" else ""
    common: dict[str, Any] = {
        "label": spec.name,
        "initial": spec.default,
        "help_text": spec.metadata["about"] + default,
    }
    if choices := spec.metadata.get("choices"):
        return forms.ChoiceField(choices=[(choice, choice) for choice in choices], **common)
    if bounds := spec.metadata.get("within"):
        number = forms.IntegerField if spec.type is int else forms.FloatField
        return number(min_value=bounds[0], max_value=bounds[1], **common)
    return forms.CharField(required=False, max_length=1000, **common)

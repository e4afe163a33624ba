"""Fields, widgets and helpers that many forms use."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.forms.renderers import DjangoTemplates

from workers.core.errors import BadInput
from workers.reading.limits import Limits


@contextmanager
def as_form_error() -> Iterator[None]:
    """Show a `BadInput` from inside the block as a validation error."""
    try:
        yield
    except BadInput as error:
        raise forms.ValidationError(str(error)) from None


class Renderer(DjangoTemplates):
    form_template_name = "forms/form.html"
    field_template_name = "forms/field.html"


class Checkboxes(forms.CheckboxSelectMultiple):
    """A faster list of checkboxes. Django's includes three templates for each box, which is slow for a hundred."""

    template_name = "forms/checkboxes.html"


class DropInput(forms.FileInput):
    template_name = "forms/drop.html"


class ManyDropInput(DropInput):
    allow_multiple_selected = True


class DroppedFile(forms.FileField):
    """An upload that is checked only for size, in the browser too. Its contents are read later, by a job."""

    widget: Any = DropInput

    def __init__(self, limits: Limits, **options: Any) -> None:
        self.limits = limits
        super().__init__(max_length=150, error_messages={"empty": "That file is empty: it has no rows."}, **options)

    def widget_attrs(self, widget: forms.Widget) -> dict[str, Any]:
        return {"data-max-bytes": self.limits.bytes}

    def validate(self, value: UploadedFile | None) -> None:
        super().validate(value)
        with as_form_error():
            if value:
                self.limits.check_bytes(value.name or "", value.size or 0)


class DroppedFiles(DroppedFile):
    widget = ManyDropInput

    def clean(self, data: Any, initial: Any = None) -> Any:
        files = data or [None]  # None gets the usual error for a missing file.
        return [DroppedFile.clean(self, file, initial) for file in files]


def first_error(form: forms.BaseForm) -> str:
    name, errors = next(iter(form.errors.items()))
    return str(errors[0]) if name not in form.fields else f"{name}: {errors[0]}"

"""What the subjects' forms share."""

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
    try:
        yield
    except BadInput as error:
        raise forms.ValidationError(str(error)) from None


class Renderer(DjangoTemplates):
    form_template_name = "forms/form.html"
    field_template_name = "forms/field.html"


class Checkboxes(forms.CheckboxSelectMultiple):
    """Django's own includes three templates for each box, which makes a page of a hundred slow."""

    template_name = "forms/checkboxes.html"


class DropInput(forms.FileInput):
    template_name = "forms/drop.html"


class ManyDropInput(DropInput):
    allow_multiple_selected = True


class DroppedFile(forms.FileField):
    """A file that is refused by its size alone, in the browser where it can be. Jobs read what it holds."""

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
        return [DroppedFile.clean(self, file, initial) for file in data or [None]]


def first_error(form: forms.BaseForm) -> str:
    name, errors = next(iter(form.errors.items()))
    return str(errors[0]) if name not in form.fields else f"{name}: {errors[0]}"

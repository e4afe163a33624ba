from typing import Any

from django import forms

from audiences.forms import DroppedFile, as_form_error
from workers.expansion.methods import DEFAULT_METHOD, METHODS
from workers.exports.size import Size
from workers.tables.limits import SEED


class SizeField(forms.CharField):
    def clean(self, value: Any) -> Size:
        with as_form_error():
            return Size.parse(super().clean(value))


class AudienceForm(forms.Form):
    name = forms.CharField(max_length=120)
    size = SizeField(
        initial="5%", help_text="A share of the universe, or a number of people. You can download other sizes later."
    )
    method = forms.ChoiceField(choices=METHODS.items(), initial=DEFAULT_METHOD)
    exclude = DroppedFile(
        SEED, label="People to leave out", required=False, help_text="The seed and opted-out users always are."
    )

    unlike = DroppedFile(
        SEED, label="People to be unlike", required=False, help_text="Such as those who churned, or returned a lot."
    )
    weigh = forms.BooleanField(label="Count people for more when their value is higher", initial=True, required=False)

    def job_input(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The files by role, and the other answers."""
        roles = [name for name, field in self.fields.items() if isinstance(field, DroppedFile)]
        uploads = {role: [self.cleaned_data[role]] for role in roles}
        answers = {name: value for name, value in self.cleaned_data.items() if name not in roles}
        return uploads, {**answers, "size": str(answers["size"])}

from django import forms
from django.core.files.base import ContentFile

from audiences.forms import DroppedFile
from audiences.jobs.submit import submit
from audiences.models import Account, Job, Universe
from workers.reading.limits import SEED


class OptOutForm(forms.Form):
    file = DroppedFile(SEED, label="People who opted out", help_text="Any list of e-mails, phones or user ids.")
    reverse = forms.BooleanField(label="These people have opted back in", required=False)

    def start(self, account: Account, universe: Universe) -> Job:
        uploads, reverse = {"people": [self.cleaned_data["file"]]}, self.cleaned_data["reverse"]
        return submit("opt-out", f"Opt-outs in {universe}", account, universe, uploads, reverse=reverse)


class ForgetForm(forms.Form):
    people = forms.CharField(
        label="People to forget",
        widget=forms.Textarea({"rows": 4}),
        help_text="A user id, e-mail or phone on each line.",
    )

    def start(self, account: Account, universe: Universe) -> Job:
        # As a file, which is deleted; a job's arguments are kept.
        uploads = {"people": [ContentFile(self.cleaned_data["people"].encode(), "people.txt")]}
        return submit("forget", f"Forget people in {universe}", account, universe, uploads)

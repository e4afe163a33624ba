from django import forms

from audiences.core.accounts.models import Account
from audiences.core.jobs.models import Job
from audiences.core.jobs.submit import submit
from audiences.universes.models import Universe
from workers.clicks import AUTO, NEGATIVES, TITLES, Training
from workers.features import Options


class TrainForm(forms.Form):
    model = forms.ChoiceField(
        choices=TITLES.items(), initial=AUTO, help_text="Automatic trains trees and two networks, and blends them."
    )
    lag_minutes = forms.FloatField(
        label="Lag, in minutes",
        min_value=0,
        max_value=7 * 24 * 60,
        initial=Options.lag_minutes,
        help_text="Features see only what happened this long before an impression.",
    )
    session_gap_hours = forms.FloatField(
        label="Gap between sessions, in hours", min_value=0.01, max_value=30 * 24, initial=Options.session_gap_hours
    )
    negatives = forms.ChoiceField(label="Negatives to keep", choices=NEGATIVES.items(), initial=Training.negatives)
    negative_share = forms.FloatField(
        label="The random share", min_value=0.001, max_value=1, initial=Training.negative_share
    )
    triangle = forms.FloatField(
        label="Weight of the triangle loss",
        min_value=0,
        max_value=10,
        initial=Training.triangle,
        help_text="It draws clicked items toward what a user liked, and away from what they skipped.",
    )
    processes = forms.IntegerField(label="Processes for a network", min_value=1, max_value=16, initial=1)
    lookalike_vector = forms.BooleanField(
        label="Use each user's lookalike vector",
        initial=True,
        required=False,
        help_text="It takes a build of its own, from before the impressions.",
    )

    def start(self, account: Account, universe: Universe) -> Job:
        return submit("train", f"Train a ranker for {universe}", account, universe, **self.cleaned_data)


class TrialForm(forms.Form):
    percent = forms.FloatField(label="The % of users who get this ranker", min_value=1, max_value=99, initial=50)

    @property
    def share(self) -> float:
        return self.cleaned_data["percent"] / 100

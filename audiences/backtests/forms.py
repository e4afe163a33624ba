from django import forms

from audiences.backtests.tasks import kind_of_backtest
from audiences.core.accounts.models import Account
from audiences.core.jobs.models import Job
from audiences.core.jobs.submit import submit
from audiences.seeds.models import Seed


class BacktestForm(forms.Form):
    after = forms.DateField(
        label="Hide everything from this day on",
        required=False,
        widget=forms.DateInput({"type": "date"}),
        help_text="Optional. It takes as long as a build, since everything is learnt again without those days.",
    )

    def start(self, account: Account, seed: Seed) -> Job:
        day = self.cleaned_data["after"]
        after = day.isoformat() if day else None
        return submit(
            kind_of_backtest(after),
            f"Backtest of {seed}",
            account,
            seed.universe,
            on_behalf_of=seed,
            seed=seed.pk,
            after=after,
        )

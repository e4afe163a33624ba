"""What an audience is worth at a chosen size, and what a campaign to it would earn."""

from typing import Any

from django import forms
from django.utils import timezone

from audiences.core.accounts.models import Account
from audiences.expansions.forms import SizeField
from audiences.expansions.models import Audience
from audiences.lift.models import LiftTest
from audiences.universes import access
from workers.core.manifest import Summary
from workers.exports.size import Size
from workers.exports.worth import Campaign, Worth, read_worth

MAX_TESTS = 20


class MoneyForm(forms.Form):
    size = SizeField(required=False, help_text="By default, the audience's own.")
    margin = forms.FloatField(label="Margin, %", required=False, min_value=0, max_value=100)
    cost = forms.FloatField(label="Cost per contact", required=False, min_value=0, max_value=10**9)
    lift = forms.FloatField(label="Lift to assume, %", required=False, min_value=0, max_value=10_000)
    test = forms.TypedChoiceField(
        label="Or a measured lift", required=False, coerce=int, help_text="The id of a finished test, in place of lift."
    )

    def __init__(self, account: Account, audience: Audience, **options: Any) -> None:
        super().__init__(auto_id="money_%s", **options)
        self.audience = audience
        # Holding people out of everything measures all campaigns together, and not one like this.
        tests = access.visible(account, LiftTest).filter(universe=audience.universe, everywhere=False)
        tests = tests.filter(ends_at__lte=timezone.now()).exclude(result={})
        self.tests = {test.pk: (test.name, test.latest_lift) for test in tests[:MAX_TESTS] if test.latest_lift}
        choices = [(pk, _as_offered(*test)) for pk, test in self.tests.items()]
        self.fields["test"].choices = [("", "No"), *choices]  # type: ignore[attr-defined]

    def figures(self) -> Summary | None:
        """Spend, revenue and profit at the chosen size. None for a bad size, or an audience made without purchases."""
        audience = self.audience
        about = audience.folder.summary.get("worth")
        if "size" in self.errors or not about:
            return None
        worth = read_worth(audience.stored_ranking())
        size = self.cleaned_data["size"] or Size.parse(audience.size)
        totals = worth.at(size, about["priced"], dated=bool(about["days"]))
        return {
            "currency": audience.universe.currency or None,
            "days": about["days"],
            "priced": about["priced"],
            "totals": totals,
            "profit": self._profit(worth, size) if totals and totals["expected_revenue"] else None,
        }

    def _profit(self, worth: Worth, size: Size) -> Summary | None:
        """The profit, or None if the form lacks a figure.

        With a test's lift, also the `low` and `high` of its interval.
        """
        margin = self.cleaned_data.get("margin")
        cost = self.cleaned_data.get("cost")
        lift = self.cleaned_data.get("lift")
        test = self.tests.get(self.cleaned_data.get("test") or 0)
        if margin is None or cost is None:
            return None
        if not test:
            return None if lift is None else worth.profit(size, Campaign(margin / 100, cost, lift / 100))

        _, result = test

        def profit_at(name: str) -> Summary:
            return worth.profit(size, Campaign(margin / 100, cost, result[name]))

        return {**profit_at("lift"), "low": profit_at("low")["expected"], "high": profit_at("high")["expected"]}


def _as_offered(name: str, result: Summary) -> str:
    return f"{result['lift']:z.0%} ({result['low']:z.0%} to {result['high']:z.0%}): {name}, to {result['end']}"

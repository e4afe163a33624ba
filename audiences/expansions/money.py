"""What an audience is worth at a chosen size, and what a campaign to it would earn."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from audiences.accounts import access
from audiences.expansions.forms import SizeField
from audiences.models import Audience
from audiences.pages import Request
from workers.exports.size import Size
from workers.exports.worth import Campaign, read_worth
from workers.manifest import Summary


class MoneyForm(forms.Form):
    size = SizeField(required=False, help_text="By default, the audience's own.")
    margin = forms.FloatField(label="Margin, %", required=False, min_value=0, max_value=100)
    cost = forms.FloatField(label="Cost per contact", required=False, min_value=0, max_value=10**9)
    lift = forms.FloatField(label="Lift to assume, %", required=False, min_value=0, max_value=10_000)

    def __init__(self, audience: Audience, **options: Any) -> None:
        super().__init__(auto_id="money_%s", **options)
        self.audience = audience

    def figures(self) -> Summary | None:
        """None for a bad size, or for an audience that was made without purchases to go by."""
        audience = self.audience
        if "size" in self.errors or not (about := audience.folder.summary.get("worth")):
            return None
        worth = read_worth(audience.stored_ranking())
        size = self.cleaned_data["size"] or Size.parse(audience.size)
        totals = worth.at(size, about["priced"], dated=bool(about["days"]))
        campaign = self._campaign()
        return {
            "currency": audience.universe.currency or None,
            "days": about["days"],
            "priced": about["priced"],
            "totals": totals,
            "profit": worth.profit(size, campaign) if campaign and totals and totals["expected_revenue"] else None,
        }

    def _campaign(self) -> Campaign | None:
        margin, cost, lift = (self.cleaned_data.get(name) for name in ("margin", "cost", "lift"))
        return None if margin is None or cost is None or lift is None else Campaign(margin / 100, cost, lift / 100)


def show_money(request: Request, pk: int) -> HttpResponse:
    """The part of an audience's page that follows the slider."""
    form = MoneyForm(get_object_or_404(access.audiences(request.user), pk=pk), data=request.GET)
    errors = [f"{field.label}: {field.errors[0]}" for field in form if field.errors]
    context = {"money": form.figures(), "errors": errors}
    return render(request, "expansions/figures.html", context)

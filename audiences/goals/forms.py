"""The forms of two goals: more like the best customers, and winning back those who have gone quiet."""

from collections.abc import Mapping
from typing import Any

from django import forms

from audiences.core.accounts.models import Account
from audiences.core.forms import as_form_error
from audiences.core.jobs.models import Job
from audiences.core.jobs.submit import submit
from audiences.expansions.forms import AudienceForm, FiltersForm
from audiences.expansions.models import Audience
from audiences.expansions.segment_rules import SegmentSource
from audiences.goals.goals import GOALS
from audiences.seeds.models import Seed
from audiences.seeds.rules import RuleForm
from audiences.segments.forms import NAME_LENGTH, count_of
from audiences.universes import access
from audiences.universes.customers import customers_of
from audiences.universes.models import Universe
from workers.core.errors import BadInput
from workers.core.manifest import Summary
from workers.core.wording import counted
from workers.expansion.methods import DEFAULT_METHOD
from workers.segments.rhythm import quiet_days, usual_gap


def _require(goal: str, universe: Universe) -> None:
    if why_not := GOALS[goal].why_not(universe):
        raise BadInput(why_not)


class BestCustomersForm(FiltersForm):
    percent = forms.FloatField(label="The top … % by spend", min_value=0.01, max_value=100, initial=10)
    days = forms.IntegerField(
        label="Spent in the last … days", min_value=1, max_value=36_500, required=False, help_text="Empty means ever."
    )
    size = AudienceForm.base_fields["size"]
    restricted = AudienceForm.base_fields["restricted"]
    name = forms.CharField(max_length=NAME_LENGTH, required=False, help_text="By default, whom they are like.")

    def __init__(self, account: Account, universe: Universe, **options: Any) -> None:
        _require("best-customers", universe)
        seeds = access.visible(account, Seed).filter(universe=universe, team=account.team)
        audiences = access.visible(account, Audience).filter(team=account.team)
        super().__init__(seeds, audiences, universe.built_version, **options)
        self.account = account
        self.universe = universe

    def clean(self) -> None:
        if self.errors:
            return
        with as_form_error():
            rule = RuleForm(self.universe, "spend", data=self._answers())
            rule.full_clean()
            count = rule.count()
        if not count["people"]:
            self.add_error("percent", f"{count['text']} Take a larger share.")

    @staticmethod
    def default_name(chosen: Mapping[str, Any]) -> str:
        lately = f" in the last {counted(chosen['days'], 'day')}" if chosen["days"] else ""
        return f"Like the top {chosen['percent']:g}% by spend{lately}"

    def _answers(self) -> dict[str, Any]:
        return {name: self.cleaned_data[name] for name in ("percent", "days")}

    def start(self) -> Job:
        chosen = self.cleaned_data
        return submit(
            "expand",
            "Find more like the best customers",
            self.account,
            self.universe,
            {"exclude": [chosen["exclude"]]},
            rule={"rule": "spend", "answers": self._answers()},
            name=chosen["name"] or self.default_name(chosen),
            method=DEFAULT_METHOD,
            size=str(chosen["size"]),
            options={"weigh": True, "restricted": chosen["restricted"], **self.filters()},
        )


class WinBackForm(forms.Form):
    days = forms.IntegerField(
        label="No order for more than … days",
        min_value=1,
        max_value=36_500,
        help_text="Counted back from the last day in your data.",
    )
    percent = forms.FloatField(
        label="In the top … % by spend",
        min_value=0.01,
        max_value=100,
        initial=25,
        required=False,
        help_text="Empty means whatever they spent.",
    )
    orders = forms.IntegerField(label="With at least … orders", min_value=1, max_value=10**6, initial=2)
    name = forms.CharField(max_length=NAME_LENGTH, required=False, help_text="By default, “Win back” and the days.")

    def __init__(self, account: Account, universe: Universe, **options: Any) -> None:
        _require("win-back", universe)
        customers = customers_of(universe)
        self.usual_gap = usual_gap(customers)
        self.quiet_days = quiet_days(customers)
        initial = {"days": self.quiet_days}
        if not self.usual_gap:
            initial["orders"] = 1  # Hardly anyone here has ordered twice.
        super().__init__(initial=initial, **options)
        self.account = account
        self.universe = universe
        if not customers.has_amounts:
            del self.fields["percent"]

    def rule(self) -> dict[str, Any]:
        chosen = self.cleaned_data
        conditions = [
            {"field": "orders", "op": ">=", "value": chosen["orders"]},
            {"field": "days_since_order", "op": ">", "value": chosen["days"]},
        ]
        if chosen.get("percent"):
            conditions.insert(0, {"field": "spend", "op": "top", "value": chosen["percent"]})
        return {"all": conditions}

    def count(self) -> Summary:
        count = count_of(SegmentSource.of(self.universe, self.account.team_id, self.rule()))
        return {**count, "rule": self.rule(), "usual_gap": self.usual_gap}

    def start(self) -> Job:
        count = self.count()
        if not count["people"]:
            raise BadInput(f"{count['text']}. Take fewer days or orders, or a larger share.")
        name = self.cleaned_data["name"] or f"Win back: quiet for over {counted(self.cleaned_data['days'], 'day')}"
        return submit("segment", f"Make the segment {name}", self.account, self.universe, name=name, rule=self.rule())

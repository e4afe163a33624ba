"""What finished tests add up to. Every one with a revenue counts, whatever its verdict."""

import math
from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django import forms
from django.db.models import QuerySet
from django.utils import timezone

from audiences.core.accounts.models import Account
from audiences.lift.models import LiftTest
from audiences.universes import access
from audiences.universes.models import Universe
from workers.core.manifest import Summary
from workers.lift.statistics import HARMED, TOO_FEW, UNCLEAR, WORKED

PERIODS = {"All time": None, "Last 12 months": 365, "Last 90 days": 90}


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def total(cls, results: list[Summary]) -> "Estimate":
        """The sum of their extra revenues. Each test draws its own control group, so their variances add."""
        value = sum(result["extra_revenue"] for result in results)
        margin = math.hypot(*(result["revenue_high"] - result["extra_revenue"] for result in results))
        return cls(value, value - margin, value + margin)

    def per(self, cost: float) -> "Estimate":
        return Estimate(self.value / cost, self.low / cost, self.high / cost)


@dataclass(frozen=True)
class Total:
    """Tests of one universe whose revenues are in one currency."""

    universe: Universe
    currency: str | None
    tests: list[LiftTest]

    @property
    def results(self) -> list[Summary]:
        return [test.headline for test in self.tests]

    @property
    def revenue(self) -> Estimate:
        return Estimate.total(self.results)

    @property
    def extra_conversions(self) -> float:
        return sum(result["extra_conversions"] for result in self.results)

    @property
    def costed(self) -> list[Summary]:
        """The results whose campaign's cost was given. That may be zero."""
        return [result for result in self.results if result.get("cost") is not None]

    @property
    def cost(self) -> float | None:
        return sum(result["cost"] for result in self.costed) if self.costed else None

    @property
    def costed_revenue(self) -> Estimate:
        return Estimate.total(self.costed)

    @property
    def return_on_spend(self) -> Estimate | None:
        """Revenue whose cost is unknown stays out, or it would flatter the rest."""
        return self.costed_revenue.per(self.cost) if self.cost else None

    @property
    def verdicts(self) -> dict[str, int]:
        verdicts = [result["verdict"] for result in self.results]
        return {"worked": verdicts.count(WORKED), "unclear": verdicts.count(UNCLEAR), "harmed": verdicts.count(HARMED)}


@dataclass(frozen=True)
class Results:
    # One for each universe and currency.
    campaigns: list[Total]
    # One for each test that held people out of everything. It covers the campaigns of its days, and other such tests.
    overall: list[Total]
    # The finished tests that give no revenue to add, each with the reason.
    not_counted: list[tuple[LiftTest, str]]

    @classmethod
    def of(cls, tests: QuerySet[LiftTest]) -> "Results":
        campaigns: dict[tuple[Universe, str | None], list[LiftTest]] = defaultdict(list)
        overall = []
        not_counted = []
        for test in tests.filter(ends_at__lte=timezone.now()):
            if reason := why_not_counted(test):
                not_counted.append((test, reason))
            elif test.everywhere:
                overall.append(Total(test.universe, test.currency, [test]))
            else:
                campaigns[test.universe, test.currency].append(test)
        totals = [Total(universe, currency, found) for (universe, currency), found in campaigns.items()]
        return cls(sorted(totals, key=lambda total: total.universe.name), overall, not_counted)


def why_not_counted(test: LiftTest) -> str:
    """Why a finished test has no revenue to add, or "" if it has."""
    result = test.headline
    if result.get("verdict") == TOO_FEW:
        return "too few converted to tell"
    if "lift" not in result:
        return "not measured since it ended"
    if result.get("revenue_high") is None:
        return "measured without amounts"
    return ""


class ResultsForm(forms.Form):
    days = forms.IntegerField(
        required=False, min_value=1, max_value=36_500, help_text="Only the tests that ended in the last so many days."
    )

    def __init__(self, account: Account, **options: Any) -> None:
        super().__init__(**options)
        self.account = account

    def tests(self) -> QuerySet[LiftTest]:
        """Those of the period, and the running ones."""
        tests = access.visible(self.account, LiftTest).select_related("universe")
        days = self.cleaned_data.get("days")
        return tests.filter(ends_at__gt=timezone.now() - timedelta(days=days)) if days else tests

"""What finished tests add up to."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from django.urls import reverse
from django.utils import timezone

from audiences.lift.models import LiftTest
from audiences.lift.results import Estimate
from tests.api.test_api import with_token
from workers.lift.statistics import measure_lift


def measured(treated_rate, cost=None, amounts=True):
    """The result for 4,000 exported and 1,000 held back, of whom a tenth convert. A conversion is worth 50."""
    converted = np.r_[np.arange(4000) < 4000 * treated_rate, np.arange(1000) < 100]
    outcomes = pl.DataFrame({"control": np.arange(5000) >= 4000, "converted": converted, "value": 50.0 * converted})
    return {**measure_lift(outcomes if amounts else outcomes.drop("value"), cost), "cost": cost}


def add_test(work, name, result, days_ago=1, currency="GBP", **fields):
    """A test of 30 days, in the universe and team of `work`."""
    ends_at = timezone.now() - timedelta(days_ago)
    created_at = ends_at - timedelta(29)
    window = {"start": str(timezone.localdate(created_at)), "end": str(timezone.localdate(ends_at))}
    return LiftTest.objects.create(
        name=name,
        universe=work.universe,
        team=work.team,
        size="5%",
        control_share=0.2,
        created_at=created_at,
        ends_at=ends_at,
        result=result and {**result, **window, "currency": currency, "source": "the uploaded rows"},
        **fields,
    )


@pytest.fixture
def campaigns(people):
    grant = people.grant.get()
    add_test(grant, "Worked", measured(0.2, cost=4000), days_ago=200)
    add_test(grant, "Nothing", measured(0.1, cost=1000))
    add_test(grant, "Harm", measured(0.05))
    add_test(grant, "In euros", measured(0.15), currency="EUR")
    add_test(grant, "Everything", measured(0.3), everywhere=True)
    add_test(grant, "Running", measured(0.4), days_ago=-5)
    add_test(grant, "No amounts", measured(0.2, amounts=False))
    add_test(grant, "Tiny", measured(0.001, cost=70))
    add_test(grant, "Forgotten", {})


def test_the_total_has_every_finished_campaign_and_nothing_twice(people, campaigns):
    results = with_token(people.teammate)[0].get("/api/results").json()
    totals = {total["currency"]: total for total in results["campaigns"]}
    pounds = totals["GBP"]
    assert pounds["verdicts"] == {"worked": 1, "unclear": 1, "harmed": 1}
    variance = sum(200_000**2 * (rate * (1 - rate) / 4000 + 0.09 / 1000) for rate in (0.2, 0.1, 0.05))
    margin = 1.96 * variance**0.5
    assert pounds["revenue"] == pytest.approx({"value": 10_000, "low": 10_000 - margin, "high": 10_000 + margin})
    # The campaign that did harm has no cost, so it is in neither side of the return.
    assert (pounds["cost"], pounds["return_on_spend"]["value"]) == pytest.approx((5000, 4))
    assert totals["EUR"]["revenue"]["value"] == pytest.approx(10_000)
    assert [total["revenue"]["value"] for total in results["overall"]] == pytest.approx([40_000])
    not_counted = {test["name"]: test["cost"] for test in results["not_counted"]}
    assert not_counted == {"No amounts": None, "Tiny": 70, "Forgotten": None}


def test_the_page_follows_the_period_and_the_team(people, campaigns):
    page = people.owner.get(reverse("results"), {"days": "many"}).text
    for words in (
        "£10,000",
        "€10,000",
        "given for 2 of 3",
        "which added £20,000",
        "not added to any total",
        "It cost £70.00",
    ):
        assert words in page
    assert "Together the campaigns lost revenue" in people.owner.get(reverse("results"), {"days": 90}).text
    assert "No results yet" in people.outsider.get(reverse("results")).text


def test_every_test_has_a_summary(people, campaigns):
    for test in LiftTest.objects.all():
        page = people.owner.get(reverse("lift-test-summary", args=[test.pk]))
        assert test.result.get("verdict", "not measured yet").capitalize() in page.text


def test_the_totals_interval_holds_the_truth_19_times_in_20():
    rng = np.random.default_rng(0)
    control = np.arange(3000) >= 2000
    lifts = (0.05, 0, -0.02)

    def result(lift):
        converted = rng.random(3000) < np.where(control, 0.1, 0.1 + lift)
        value = converted * rng.gamma(4, 10, 3000)
        return measure_lift(pl.DataFrame({"control": control, "converted": converted, "value": value}), None)

    totals = [Estimate.total([result(lift) for lift in lifts]) for _ in range(300)]
    truth = 2000 * 40 * sum(lifts)
    assert np.mean([total.low < truth < total.high for total in totals]) == pytest.approx(0.95, abs=0.035)

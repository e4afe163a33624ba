from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from django.urls import reverse
from django.utils import timezone

from audiences.expansions.models import Audience
from audiences.lift.models import LiftTest
from tests import buyers, made_up, pipeline
from tests.api.test_api import with_token
from workers.core.errors import BadInput


@pytest.fixture(scope="module")
def best(regulars):
    return buyers.expand(regulars, buyers.top(regulars.shop.total()))


@pytest.fixture
def money(regulars, best, serve, people, universe, stored):
    serve(regulars)
    owned = {"universe": universe, "team": people.owner.account.team, "seed_match": {"rows": 250, "matched": 250}}
    audience = Audience.objects.create(name="Best", folder=stored(best.folder), size="10%", **owned)
    api = with_token(people.owner)[0]

    def money(**query):
        return api.get(f"/api/audiences/{audience.pk}/money", query).json()

    money.audience = audience
    return money


@pytest.mark.parametrize(("size", "places"), [("300", np.s_[:300]), ("20-40%", np.s_[450:900])])
def test_money_is_that_of_the_people_at_the_chosen_size(regulars, best, money, size, places):
    shop = regulars.shop
    chosen = best.ranked[places]
    answer = money(size=size)
    totals = answer["totals"]
    spend = shop.total()[chosen].sum()
    assert totals["past_spend"] == pytest.approx(spend)
    assert totals["average_order"] == pytest.approx(
        spend / shop.total(pl.col("day").n_unique())[chosen].sum(), abs=0.01
    )
    later = shop.next_spend(answer["days"])[chosen]
    assert totals["expected_buyers"] == pytest.approx(np.count_nonzero(later), rel=0.15)
    assert totals["expected_revenue"] == pytest.approx(later.sum(), rel=0.2)


def test_profit_counts_only_extra_sales_and_no_size_beats_the_best(money):
    campaign = {"margin": 40, "cost": 1.5, "lift": 10}
    answer = money(size=200, **campaign)
    profit = answer["profit"]
    assert profit["expected"] == pytest.approx(answer["totals"]["expected_revenue"] * 0.1 * 0.4 - 200 * 1.5, abs=0.01)
    assert 200 < profit["best_size"] < 2000
    others = [money(size=size, **campaign)["profit"]["expected"] for size in (100, profit["best_size"], 2000)]
    assert max(others) == others[1] == profit["at_best_size"]
    assert money(margin=40, cost=1000, lift=10)["profit"]["best_size"] == 0
    assert money(margin=40, cost=1.5)["profit"] is None


def test_a_finished_tests_lift_and_interval_are_offered_for_the_profit(money, people, universe):
    audience = money.audience
    about = {"universe": universe, "size": "10%", "control_share": 0.2, "ends_at": timezone.now()}
    result = {"lift": 0.3, "low": -0.1, "high": 0.8, "start": "2999-01-01", "end": "2999-01-31"}
    ours = LiftTest.objects.create(name="Spring", team=audience.team, result=result, **about)
    LiftTest.objects.create(name="Theirs", result=result, **about)
    LiftTest.objects.create(name="Everything", team=audience.team, everywhere=True, result=result, **about)
    running = {**about, "ends_at": timezone.now() + timedelta(1)}
    LiftTest.objects.create(name="Running", team=audience.team, result=result, **running)
    LiftTest.objects.create(name="Early", team=audience.team, result={"verdict": "no verdict"}, **about)

    offered = people.owner.get(audience.get_absolute_url()).context["campaign"].fields["test"].choices
    assert offered[1:] == [(ours.pk, "30% (-10% to 80%): Spring, to 2999-01-31")]
    answer = money(size=200, margin=40, cost=1.5, test=ours.pk)
    expected = [answer["totals"]["expected_revenue"] * lift * 0.4 - 300 for lift in (0.3, -0.1, 0.8)]
    assert [answer["profit"][name] for name in ("expected", "low", "high")] == pytest.approx(expected, abs=0.01)


def test_fewer_than_ten_people_have_no_figures(regulars, best, money):
    eleventh = money(size=11)["totals"]["past_spend"] - money(size=10)["totals"]["past_spend"]
    assert eleventh == pytest.approx(regulars.shop.total()[best.ranked[10:20]].mean(), abs=0.02)
    assert money(size=9)["totals"] is None


def test_the_page_shows_the_universes_currency_which_needs_no_build(money, people, universe):
    universe.change_settings({"currency": " gbp"})
    page = people.owner.get(money.audience.get_absolute_url()).text
    assert f"£{money()['totals']['past_spend']:,.0f}" in page
    assert "your assumption" in page
    assert not universe.build.is_stale(universe)
    asked = {"size": "5%", "margin": "200"}
    assert (
        "less than or equal to 100" in people.owner.get(reverse("audience-money", args=[money.audience.pk]), asked).text
    )
    with pytest.raises(BadInput, match="“pounds” is not a currency"):
        universe.change_settings({"currency": "pounds"})


def test_purchases_without_times_still_show_past_spend(tmp_path):
    built = buyers.build(tmp_path, {"events": made_up.events().with_columns(value=2.5)})
    folder = buyers.expand(built, range(0, 80, 4), method="cosine").folder
    assert pipeline.read_manifest(folder)["worth"] == {"days": None, "priced": True}
    assert pl.read_parquet(folder / "worth.parquet")["spend"].to_list() == [30] * 220

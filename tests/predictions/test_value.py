import numpy as np
import polars as pl
import pytest
from django.urls import reverse

from audiences.expansions.models import Audience
from tests import buyers, made_up, pipeline
from tests.exports.test_export import download
from workers.core.errors import BadInput
from workers.core.metrics import auc
from workers.predictions.stages import PREDICT_VALUE
from workers.replay.stages import OUTLOOK


def predict(built, days=90):
    inputs = {"version": built.version, "history": built.history}
    result = buyers.result(built, pipeline.stage(PREDICT_VALUE, built.version.parent, days=days, **inputs))
    result.rows = pl.read_parquet(result.folder / "ranking.parquet")
    return result


@pytest.fixture(scope="module")
def value(regulars):
    return predict(regulars)


def test_expected_spend_adds_up_and_ranks_better_than_past_spend(regulars, value):
    real = regulars.shop.next_spend()
    assert value.rows["score"].sum() == pytest.approx(real.sum(), rel=0.1)
    assert value.rows["score"][:250].sum() == pytest.approx(real[value.ranked[:250]].sum(), rel=0.15)
    assert real[value.ranked[:250]].sum() > 1.1 * real[buyers.top(regulars.shop.total())].sum()


def test_the_report_checks_the_last_period(regulars, value):
    prediction = value.report["prediction"]
    was_known = regulars.shop.total(until=90) > 0
    assert prediction["real"] == pytest.approx(regulars.shop.total(since=90)[was_known].sum())
    assert prediction["expected"] == pytest.approx(prediction["real"], rel=0.15)
    assert value.report["verdict"] == "strong"


def test_the_chance_of_having_lapsed_tells_who_left(regulars, value):
    has_left = regulars.shop.left[value.ranked] > 0
    is_regular = regulars.shop.total(pl.col("day").n_unique())[value.ranked] >= 4
    assert auc(has_left[is_regular], value.rows["lapse_chance"].to_numpy()[is_regular]) > 0.85


def test_a_next_order_is_due_one_usual_gap_after_the_last(regulars, value):
    shop = regulars.shop
    first, last, count = (
        shop.total(what)[value.ranked] for what in (pl.max("day"), pl.min("day"), pl.col("day").n_unique())
    )
    gap = (value.rows["next_order_due"] - buyers.END.date()).dt.total_days().to_numpy() + last
    assert gap[count > 15] == pytest.approx((first - last)[count > 15] / (count[count > 15] - 1), rel=0.2, abs=3)


def test_more_days_than_the_history_can_check_are_expected_to_bring_more(regulars, value):
    year = predict(regulars, days=365)
    assert 2 < year.rows["score"].sum() / value.rows["score"].sum() < 365 / 90
    assert "The history can check 120 days" in year.report["advice"][-1]


def test_refunds_lower_what_is_expected(regulars, value, tmp_path):
    tables = regulars.shop.tables()
    refunds = tables["events"].with_columns(pl.col("value") / 2, event=pl.lit("refund"))
    version = pipeline.load(tmp_path, events=pl.concat([tables["events"], refunds]))
    halved = predict(buyers.SimpleNamespace(version=version, history=pipeline.history(version)))
    assert halved.rows["score"].sum() == pytest.approx(value.rows["score"].sum() / 2, rel=0.05)


def test_purchases_without_amounts_are_refused(regulars, tmp_path):
    version = pipeline.load(tmp_path, events=regulars.shop.tables()["events"].drop("value"))
    with pytest.raises(BadInput, match="No purchase in this universe has an amount"):
        predict(buyers.SimpleNamespace(version=version, history=pipeline.history(version)))


def listed(people, audience):
    return sorted(row["user_id"] for row in download(people.owner, audience))


@pytest.mark.parametrize("asked", [{"value": "on"}, {"event": "purchase"}])
def test_a_prediction_takes_filters_and_exclusions(regulars, serve, people, universe, work, tmp_path, asked):
    serve(regulars)
    with made_up.seed_file(tmp_path / "out.csv", range(500)).open() as exclude:
        chosen = {"days": 30, "size": "100%", "model": "gbdt", "countries": "FR", "active_days": 60, "exclude": exclude}
        people.owner.post(reverse("new-prediction", args=[universe.pk]), {**asked, **chosen})
    assert work().status == "done"
    audience = Audience.objects.get()
    active = np.flatnonzero(regulars.shop.total(since=60))
    expected = made_up.ids(active[(active >= 500) & (active % 5 < 2)])
    assert listed(people, audience) == expected
    page = people.owner.get(audience.get_absolute_url()).text
    assert ("Next order due" in page, "Expected revenue" in page) == ("value" in asked, True)
    people.owner.post(reverse("refresh-audience", args=[audience.pk]), {"now": 1})
    assert work().status == "done"
    assert listed(people, Audience.objects.get()) == expected


def test_a_long_silence_is_a_risk_even_where_nobody_leaves(tmp_path):
    """Each customer orders at a steady pace of their own, so the model finds no sign that anyone leaves for good."""
    rng = np.random.default_rng(0)
    counts = 1 + rng.poisson(rng.gamma(1, 3, 600))
    users = np.repeat(np.arange(600), counts)
    days_ago = np.where(users == 0, 200, rng.integers(0, 210, len(users)))
    times = np.datetime64("2026-06-30", "us") - days_ago.astype("timedelta64[D]")
    version = pipeline.load(
        tmp_path, events=pl.DataFrame({"user_id": made_up.ids(users), "timestamp": times, "value": 20.0})
    )
    outlook = pl.read_parquet(pipeline.history(version) / OUTLOOK)
    risks = dict(zip(pipeline.user_ids(version, outlook["key"]), outlook["lapse_chance"], strict=True))
    assert risks["u0000"] > 0.3
    assert risks[made_up.ids([counts.argmax()])[0]] < 0.05

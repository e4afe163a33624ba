import json
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from django.urls import reverse

from audiences.expansions.models import Audience
from audiences.pages.again import start_again_url
from audiences.universes.models import Version
from tests import made_up, pipeline
from tests.exports.test_export import download
from workers.core.errors import BadInput
from workers.core.metrics import auc
from workers.history.history import History
from workers.predictions import MODELS, gru_wide_deep, wide_deep
from workers.predictions.examples import PredictionExamples
from workers.predictions.features import activity
from workers.predictions.stages import MAKE_EXAMPLES, PREDICT, TRAIN_PREDICTION_MODEL

END = datetime(2026, 6, 30)


def events(users, days, names):
    times = [END - timedelta(days=int(day)) for day in days]
    return pl.DataFrame(
        {
            "user_id": made_up.ids(users),
            "item_id": [f"i{user % 7}" for user in users],
            "timestamp": times,
            "event": names,
        }
    )


def browsing():
    """A burst of views comes a few days before a purchase. Everyone buys about as often as everyone else."""
    rng = np.random.default_rng(0)
    users = np.repeat(np.arange(400), 3)
    days = rng.integers(-7, 100, 1200)
    viewed = events(np.repeat(users, 3), np.repeat(days, 3) + rng.integers(4, 9, 3600), "view")
    return pl.concat([events(users, days, "purchase"), viewed]).filter(pl.col("timestamp") <= END), set(
        users[(days < 0) & (days >= -5)]
    )


def examples(version, event="purchase", days=5):
    inputs = {"version": version, "history": pipeline.history(version)}
    return pipeline.stage(MAKE_EXAMPLES, version.parent, options={}, event=event, days=days, **inputs)


def trained(source, name):
    return pipeline.stage(TRAIN_PREDICTION_MODEL, source.parent, examples=source, model=name)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    table = browsing()[0]
    version = pipeline.load(tmp_path_factory.mktemp("intent"), events=table, users="user_id\nsilent\n")
    return version, examples(version)


@pytest.mark.parametrize("name", MODELS)
def test_each_model_finds_buyers_that_recency_and_frequency_miss(shop, monkeypatch, name):
    monkeypatch.setattr(wide_deep, "MAX_CHECKS", 3)
    version, source = shop
    inputs = {"version": version, "history": pipeline.history(version), "examples": source}
    made = pipeline.stage(PREDICT, version.parent, models={name: trained(source, name)}, **inputs)
    report = json.loads((made / "report.json").read_text())
    ranked = pipeline.ranked_ids(version, made)
    ours, *rivals = (row["precision_at"]["10%"] for row in report["prediction"]["results"])
    assert (report["verdict"], ranked[-1]) == ("strong", "silent")
    assert ours > 2 * max(rivals)
    assert np.mean([made_up.number(user_id) in browsing()[1] for user_id in ranked[:30]]) > 0.6


def test_features_see_nothing_after_their_cut_off(shop, tmp_path):
    table = browsing()[0]
    late = pl.col("timestamp") > END - timedelta(days=5)
    changed = table.with_columns(user_id=pl.when(late).then(pl.col("user_id").shuffle(0)).otherwise("user_id"))
    kept = pl.DataFrame({"user_id": [*table["user_id"].unique(), "silent"]})
    before = PredictionExamples.load(shop[1])
    after = PredictionExamples.load(examples(pipeline.load(tmp_path, events=changed, users=kept)))
    assert np.array_equal(before.dense[before.back >= 5], after.dense[after.back >= 5], equal_nan=True)
    assert (before.acted[before.back == 5] != after.acted[after.back == 5]).any()


def test_the_gru_learns_a_rhythm_that_window_totals_hide(monkeypatch, tmp_path):
    """Everyone came on four days, two of them between 30 and 60 days ago. Those who act came two days running."""
    monkeypatch.setattr(wide_deep, "MAX_CHECKS", 8)
    rng = np.random.default_rng(0)
    users = np.arange(3000)
    day = rng.integers(35, 55, len(users))
    keen = rng.random(len(users)) < 0.5
    days = np.column_stack(
        [
            rng.integers(25, size=len(users)),
            day - 2 * ~keen,
            day + np.where(keen, 1, 3),
            rng.integers(61, 99, len(users)),
        ]
    )
    version = pipeline.load(tmp_path, events=events(np.repeat(users, 4), days.ravel(), "view"))
    history = History.load(pipeline.history(version))
    keen = keen[[made_up.number(user_id) for user_id in pipeline.user_ids(version, history.keys)]]
    dense, daily = activity(history, ["view"])
    data = PredictionExamples(dense, np.zeros((len(users), 1), "i4"), daily, users, 0 * users, keen, 1, [1])
    parts = np.split(users, [2200, 2500])
    with_gru, without = (auc(keen[2500:], model.fit_and_predict(data, *parts)) for model in (gru_wide_deep, wide_deep))
    assert with_gru > 0.9 > 0.65 > without


@pytest.mark.parametrize(
    ("table", "asked", "cause"),
    [
        (made_up.events, {}, "no events with times"),
        (lambda: browsing()[0], {"event": "refund"}, "“refund” never occurs. This universe has: view, purchase"),
        (lambda: browsing()[0], {"days": 200}, "too few to look 200 ahead"),
    ],
)
def test_what_cannot_be_predicted_says_why(tmp_path, table, asked, cause):
    with pytest.raises(BadInput, match=cause):
        examples(pipeline.load(tmp_path, events=table()), **asked)


def test_a_prediction_is_an_audience_like_any_other(shop, people, universe, stored, work):
    universe.identity = stored(shop[0] / "identity")
    universe.save()
    Version.objects.create(universe=universe, number=2, folder=stored(shop[0]))
    people.owner.post(
        reverse("new-prediction", args=[universe.pk]), {"event": "purchase", "days": 5, "size": "25%", "model": "gbdt"}
    )
    assert work().status == "done"
    audience = Audience.objects.get()
    assert "Frequency alone" in people.teammate.get(audience.get_absolute_url()).text
    assert len(download(people.owner, audience)) == 100
    people.owner.post(reverse("download-audience", args=[audience.pk]), {"control": 20})
    assert 60 < audience.exports.first().current().height < 95
    people.owner.post(reverse("refresh-audience", args=[audience.pk]), {"now": 1})
    assert (work().status, bool(Audience.objects.get().refreshed_at)) == ("done", True)


def test_a_refused_prediction_leads_back_to_what_was_typed(people, universe, work):
    asked = {"event": "purchase", "days": 777, "size": "25%", "model": "gbdt"}
    people.owner.post(reverse("new-prediction", args=[universe.pk]), asked)
    job = work()
    assert job.status == "failed"
    assert people.owner.get(start_again_url(job)).context["form"]["days"].value() == 777

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from tests import made_up, made_up_clicks, pipeline
from workers.core.errors import BadInput
from workers.core.manifest import read_manifest
from workers.features import HOUR, MINUTE, Options
from workers.features.catalogue import Catalogue
from workers.features.featurise import Featuriser
from workers.features.history import FeatureHistory
from workers.features.item_vectors import conversions_after, item_vectors, sessions
from workers.features.schema import Schema
from workers.features.training_set import TrainingSet


def features_of(version, shown):
    """Of these rows, with the vectors learnt afresh and every dense column."""
    source = made_up_clicks.training_set(version)
    schema = Schema.load(source)
    schema.dense = []
    featuriser = Featuriser(version, schema).use_vectors(source)
    people = pipeline.identity(version)
    users = shown.join(people, on="user_id", maintain_order="left")["key"].cast(pl.Int64).to_numpy()
    queries = featuriser.queries(
        users, shown["item_id"], shown["timestamp"].dt.epoch("ms").to_numpy(), shown.to_dict(as_series=False)
    )
    features = featuriser(queries, featuriser.history.past(featuriser.history.log))
    # Row numbers of a vocabulary are the model's own; the items that they stand for are the feature.
    return features, np.array([None, *schema.vocabularies["item"], None])[features.sequences[..., 0]]


@pytest.mark.parametrize(("seconds", "moves"), [(120, False), (600_000, True)])
def test_nothing_after_an_impressions_cut_off_moves_its_features(trained, tmp_path, seconds, moves):
    tables = made_up_clicks.tables()
    shown = tables["impressions"][4000:4004]
    cut = shown["timestamp"][0] - timedelta(seconds=seconds)
    later = pl.col("timestamp") >= cut
    other = pl.col("item_id").shuffle(0)
    tables["impressions"] = tables["impressions"].with_columns(
        click=pl.col("click") ^ later,
        like=pl.col("like") ^ later,
        item_id=pl.when(later).then(other).otherwise("item_id"),
    )
    tables["events"] = pl.concat([tables["events"], shown.select("user_id", "item_id", timestamp=pl.lit(cut))])
    before, items = features_of(trained.version, shown)
    after, items_after = features_of(pipeline.load(tmp_path, **tables), shown)
    assert np.isfinite(before.dense[:, -4:]).all()
    same = [
        np.array_equal(getattr(before, name), getattr(after, name), equal_nan=True)
        for name in ("dense", "ages", "sessions")
    ]
    assert all([*same, np.array_equal(items, items_after)]) != moves


def test_rows_from_before_the_vectors_were_learnt_do_not_get_them(trained):
    early = made_up_clicks.tables()["impressions"][:4].with_columns(
        timestamp=pl.lit(made_up_clicks.START + timedelta(days=20))
    )
    assert np.isnan(features_of(trained.version, early)[0].dense[:, -4:]).all()


def test_liked_and_skipped_are_kept_apart_and_the_newest_comes_first(trained):
    data = TrainingSet.load(trained.source)
    shown = made_up_clicks.tables()["impressions"]
    row = shown.row(-1, named=True)
    own = shown.filter(pl.col("timestamp") < row["timestamp"], user_id=row["user_id"])
    liked, _, skipped = features_of(trained.version, shown[-1:])[1][0]
    assert liked[0] in own.filter("click").filter(pl.col("timestamp") == pl.max("timestamp"))["item_id"]
    assert set(skipped) - {None} <= set(own.filter(~pl.col("click"))["item_id"])
    assert skipped[0]
    assert data.schema.tasks == ["click", "like"]


def test_price_bands_are_relative_to_the_category():
    items = pl.LazyFrame(
        {"item_id": list("abcd"), "category": ["socks", "socks", "tents", "tents"], "price": [5.0, 50, 50, 500]}
    )
    bands = Catalogue.read({"items": items}).attributes["price band"].to_list()[1:]
    assert bands[0] == bands[2] < bands[1] == bands[3]


def test_sessions_drop_brief_clicks_and_end_at_a_gap_and_conversions_reach_back(tmp_path):
    rows = [
        ("a", 0, "click", 9),
        ("b", 1, "click", 1),
        ("c", 20, "click", 9),
        ("d", 21, "click", 9),
        ("e", 30, "purchase", 9),
        ("a", 400, "click", 9),
    ]
    events = pl.DataFrame(rows, ["item_id", "minute", "event", "dwell_seconds"], orient="row").select(
        pl.exclude("minute"), user_id=pl.lit("u"), timestamp=made_up_clicks.START + pl.duration(minutes="minute")
    )
    items = pl.DataFrame({"item_id": list("abcde"), "region": ["north", "north", "north", "south", "north"]})
    history = FeatureHistory(pipeline.load(tmp_path, events=events, items=items), Options(), [])
    liked, starts = sessions(history.log, 3 * HOUR)
    names = np.array([*history.catalogue.ids.to_list(), "-"])
    assert ("".join(names[liked.item]), starts.tolist()) == ("acdea", [0, 4, 5])
    assert "".join(names[conversions_after(liked, history.catalogue)]) == "-e---"


def test_items_that_meet_in_sessions_get_like_vectors(trained):
    history = FeatureHistory(trained.version, Options(), [])
    vectors = item_vectors(history.log, history.catalogue, 30 * MINUTE)[1:]
    assert pipeline.purity(vectors, made_up.group_of(history.catalogue.ids[1:])) > 0.8


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda shown: shown.with_columns(click=False), "no clicks"),
        (lambda shown: shown.head(400), "one day or less"),
        (lambda shown: shown.gather_every(100), "too few"),
    ],
)
def test_a_log_that_cannot_teach_says_what_is_missing(tmp_path, change, cause):
    with pytest.raises(BadInput, match=cause):
        made_up_clicks.training_set(pipeline.load(tmp_path, impressions=change(made_up_clicks.tables()["impressions"])))


def test_a_log_with_no_times_is_asked_about(tmp_path):
    timeless = made_up_clicks.tables()["impressions"].drop("timestamp")
    assert "no timestamp column" in pipeline.asked(pipeline.load(tmp_path, impressions=timeless))


def test_impressions_alone_are_enough(tmp_path):
    shown = made_up_clicks.tables()["impressions"].select("user_id", "item_id", "timestamp", "click")
    source = made_up_clicks.training_set(pipeline.load(tmp_path, impressions=shown))
    assert read_manifest(made_up_clicks.ranker(source, "gbdt"))["auc"]


def test_live_events_count_once_and_never_in_a_sensitive_category(tmp_path):
    items = "item_id,category\ni,toys\nj,pregnancy\n"
    history = FeatureHistory(
        pipeline.load(tmp_path, events="user_id,item_id,timestamp,event\nu,i,2026-01-01 10:00:00,view\n", items=items),
        Options(),
        [],
    )
    same = {"user": 0, "time": int(history.log.time[0]) + 5000, "request_id": "", "dwell_seconds": None, "context": {}}

    def added(item_id, event):
        return len(history.with_live([{**same, "item_id": item_id, "event": event}])) - 1

    assert [added("i", "view"), added("i", "purchase"), added("i", "skip"), added("j", "view")] == [0, 1, 1, 0]

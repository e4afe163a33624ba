"""A made-up log of impressions. Users click what is of their own group's category, and more on a phone."""

from datetime import datetime, timedelta
from types import SimpleNamespace

import numpy as np
import polars as pl

from tests import made_up, pipeline
from workers.clicks.stages import MAKE_RANKER, TRAIN_CLICK_MODEL
from workers.core.manifest import read_manifest
from workers.core.stages import Hashed
from workers.features import live
from workers.features.stages import CHECK_LOG, MAKE_TRAINING_SET, LogInput

START = datetime(2026, 3, 1)
ITEMS = 60
REQUESTS = 1500


def tables():
    rng = np.random.default_rng(0)
    users = np.repeat(rng.integers(made_up.USERS, size=REQUESTS), 4)
    shown = rng.integers(ITEMS, size=4 * REQUESTS)
    phone = np.repeat(rng.random(REQUESTS) < 0.5, 4)
    click = rng.random(len(users)) < 0.05 + 0.6 * (shown % made_up.GROUPS == users % made_up.GROUPS) + 0.15 * phone
    request = np.arange(len(users)) // 4
    impressions = {
        "user_id": made_up.ids(users),
        "item_id": [f"i{item}" for item in shown],
        "timestamp": [START + timedelta(days=30, minutes=10 * int(number)) for number in request],
        "click": click,
        "like": click & (shown % 8 < 4),
        "request_id": request,
        "position": np.arange(len(users)) % 4,
        "context_device": np.where(phone, "Phone", "desktop"),
    }
    events = made_up.events()
    when = [
        START + timedelta(days=int(day), minutes=row % 12)
        for row, day in enumerate(np.repeat(rng.integers(29, size=960), 3))
    ]
    items = pl.select(number=pl.int_range(ITEMS)).select(
        item_id=pl.format("i{}", "number"),
        category=pl.format("kind {}", pl.col("number") % made_up.GROUPS),
        region=pl.format("region {}", pl.col("number") % 3),
        price=5 + pl.col("number"),
    )
    return {
        "users": made_up.users(),
        "items": items,
        "events": events.with_columns(timestamp=pl.Series(when)),
        "impressions": pl.DataFrame(impressions),
    }


def no_live(under):
    folder = under / "live"
    folder.mkdir(exist_ok=True)
    for name, schema in {"events": live.EVENTS, "served": live.SERVED}.items():
        pl.DataFrame(schema=schema).write_parquet(folder / f"{name}.parquet")
    return folder


def training_set(version):
    log = LogInput(version, version / "identity", Hashed(no_live(version.parent), digest=""))
    checked = pipeline.stage(CHECK_LOG, version.parent, **vars(log))
    return pipeline.stage(MAKE_TRAINING_SET, version.parent, log=log, **read_manifest(checked))


def ranker(source, *names, **training):
    models = {
        name: pipeline.stage(TRAIN_CLICK_MODEL, source.parent, training_set=source, model=name, training=training)
        for name in names
    }
    return pipeline.stage(
        MAKE_RANKER, source.parent, training_set=source, models=models, sampled="negatives" in training
    )


def train(folder):
    version = pipeline.load(folder, **tables())
    source = training_set(version)
    return SimpleNamespace(version=version, source=source, ranker=ranker(source, "lr"))

"""A made-up shop whose customers buy at rates of their own until they leave, so that its future is known.

Customer `i` mostly buys from category `i % CATEGORIES`. Days count back from `END`, and negative ones are to come.
"""

import json
from dataclasses import dataclass
from datetime import datetime
from types import SimpleNamespace

import numpy as np
import polars as pl

from tests import pipeline
from tests.made_up import ids, number

END = datetime(2026, 6, 30, 12)
DAYS = 360
FUTURE = 90
CATEGORIES = 6
PER_CATEGORY = 10


@dataclass
class Shop:
    """`lines` has each order line's `user`, `day`, `item` and `value`, the future's too."""

    lines: pl.DataFrame
    # The day on which each customer left, or will.
    left: np.ndarray

    @classmethod
    def draw(cls, users=2500, per_category=PER_CATEGORY):
        rng = np.random.default_rng(0)
        first = rng.integers(DAYS, size=users)
        left = first - rng.exponential(400, users)
        span = first - np.maximum(left, -FUTURE)
        repeats = rng.poisson(rng.gamma(1, 1 / 45, users) * span)
        again = np.repeat(np.arange(users), repeats)
        user = np.concatenate([np.arange(users), again])
        day = np.concatenate([first, np.floor(first[again] - rng.random(len(again)) * span[again])]).astype(int)
        user = np.repeat(user, 2)
        day = np.repeat(day, 2)
        category = np.where(rng.random(len(user)) < 0.7, user % CATEGORIES, rng.integers(CATEGORIES, size=len(user)))
        item = rng.integers(per_category, size=len(user)) * CATEGORIES + category
        value = (rng.lognormal(3, 0.6, users)[user] * rng.gamma(5, 0.2, len(user))).round(2)
        return cls(pl.DataFrame({"user": user, "day": day, "item": item, "value": value}), left)

    @property
    def users(self):
        return len(self.left)

    def total(self, what=None, since=DAYS, until=0):
        """Each customer's spend, or the aggregate `what`, over the days back from `until` to just before `since`."""
        lines = self.lines.filter(pl.col("day").is_between(until, since, closed="left"))
        totals = lines.group_by("user").agg(total=pl.sum("value") if what is None else what)
        return np.bincount(totals["user"], totals["total"], self.users)

    def next_spend(self, days=FUTURE):
        return self.total(since=0, until=-days)

    def tables(self):
        past = self.lines.filter(pl.col("day") >= 0)
        everyone = np.arange(self.users)
        items = np.arange(self.lines["item"].max() + 1)
        return {
            "events": events(past["user"], past["day"], "i" + past["item"].cast(pl.String), value=past["value"]),
            "items": pl.DataFrame(
                {"item_id": [f"i{n}" for n in items], "category": [f"c{n % CATEGORIES}" for n in items]}
            ),
            "users": pl.DataFrame({"user_id": ids(everyone), "country": np.where(everyone % 5 < 2, "FR", "US")}),
        }


def events(users, days, items, event="purchase", value=None):
    return pl.DataFrame({"user_id": ids(users), "day": days}).select(
        "user_id",
        item_id=pl.lit(items),
        timestamp=pl.lit(END) - pl.duration(days="day"),
        event=pl.lit(event),
        value=pl.lit(value).cast(pl.Float64),
    )


def top(amounts, share=0.1):
    return np.flatnonzero(amounts > np.quantile(amounts, 1 - share))


def build(folder, tables):
    version = pipeline.load(folder, **tables)
    return SimpleNamespace(version=version, build=pipeline.build(version), history=pipeline.history(version))


def result(built, folder):
    return SimpleNamespace(
        folder=folder,
        ranked=np.array([number(user_id) for user_id in pipeline.ranked_ids(built.version, folder)]),
        report=json.loads((folder / "report.json").read_text()),
    )


def expand(built, seed, **options):
    options = {"method": "blend", "history": built.history, **options}
    return result(built, pipeline.expand(built.version, built.build, seed, **options))

"""The default ranker beside plain XGBoost, on a made-up log whose later users are mostly new.

In `steady`, people come and go all along. In `sudden`, the log has only regulars, and the newcomers arrive after it.
Regulars have events from before the log. Half of the newcomers have a profile.
`profiled` is like `sudden`, but everyone has a profile, and it explains most of their taste.

usage: python benchmarks/newcomers.py steady|sudden|profiled [RANDOM_STATE]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import xgboost

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from workers.core.metrics import auc

MANAGE = Path(__file__).parent.parent / "manage.py"
ITEMS = 300
CATEGORIES = 12
AGES = 5
COUNTRIES = 6
REQUESTS = 12_000
PER_REQUEST = 5
DAYS = 28
LOGGED_DAYS = 20
REGULARS = 600
VISITORS = 2500
VISITOR_SHARE = 0.7
EARLIER = 60_000
START = np.datetime64("2026-03-01", "ms")


def draw(kind: str, rng: np.random.Generator) -> dict[str, pl.DataFrame]:
    """A click depends on the item, the device, the profile and the user's own taste."""
    users = REGULARS + VISITORS
    day = np.sort(rng.uniform(0, DAYS, REQUESTS))
    # Each visitor stays for about a day.
    visitor = REGULARS + ((day + rng.uniform(0, 1, REQUESTS)) / (DAYS + 1) * VISITORS).astype(int)
    by_visitor = (rng.random(REQUESTS) < VISITOR_SHARE) & ((kind == "steady") | (day >= LOGGED_DAYS))
    asker = np.where(by_visitor, visitor, rng.integers(REGULARS, size=REQUESTS))
    user = np.repeat(asker, PER_REQUEST)
    day = np.repeat(day, PER_REQUEST)
    phone = np.repeat(rng.random(REQUESTS) < 0.5, PER_REQUEST)
    item = rng.integers(ITEMS, size=len(user))

    age = rng.integers(AGES, size=users)
    country = rng.integers(COUNTRIES, size=users)
    category = rng.integers(CATEGORIES, size=ITEMS)
    price = rng.lognormal(3, 0.6, ITEMS)
    own_spread, shared_spread = (0.4, 0.9) if kind == "profiled" else (0.8, 0.5)
    taste = rng.normal(0, own_spread, (users, CATEGORIES)) + rng.normal(0, 0.6, (users, 1))
    taste += rng.normal(0, shared_spread, (AGES, CATEGORIES))[age] + rng.normal(0, 0.3, (COUNTRIES, 1))[country]
    appeal = rng.normal(0, 0.6, ITEMS) - 0.4 * (np.log(price) - 3)
    logit = -1.8 + taste[user, category[item]] + appeal[item] + 0.4 * phone

    def named(prefix: str, numbers: np.ndarray) -> list[str]:
        return [f"{prefix}{number}" for number in numbers]

    profiles = {"user_id": named("u", np.arange(users)), "age_band": named("a", age), "country": named("c", country)}
    items = {"item_id": named("i", np.arange(ITEMS)), "category": named("k", category), "price": price.round(2)}
    shown = {
        "user_id": named("u", user),
        "item_id": named("i", item),
        "timestamp": START + (day * 86_400).astype("timedelta64[s]"),
        "context_device": np.where(phone, "phone", "desktop"),
        "click": rng.random(len(user)) < 1 / (1 + np.exp(-logit)),
        "is_logged": day < LOGGED_DAYS,
    }
    regular = rng.integers(REGULARS, size=EARLIER)
    met = rng.integers(ITEMS, size=EARLIER)
    earlier = {
        "user_id": named("u", regular),
        "item_id": named("i", met),
        "timestamp": START - rng.integers(30 * 86_400, size=EARLIER).astype("timedelta64[s]"),
        "event": np.where(rng.logistic(size=EARLIER) < taste[regular, category[met]] + appeal[met] - 1, "view", "skip"),
    }
    has_profile = (np.arange(users) < REGULARS) | (rng.random(users) < 0.5) | (kind == "profiled")
    return {
        "users": pl.DataFrame(profiles).filter(has_profile),
        "items": pl.DataFrame(items),
        "events": pl.DataFrame(earlier),
        "impressions": pl.DataFrame(shown),
    }


def plain_xgboost(tables: dict[str, pl.DataFrame]) -> list[np.ndarray]:
    """At two depths, on each column's click rate over the other tenths of the log, and on counts of the events."""
    rows = tables["impressions"].join(tables["users"], on="user_id", how="left", maintain_order="left")
    rows = rows.join(tables["items"], on="item_id", maintain_order="left").fill_null("unknown")
    logged = rows["is_logged"].sum()
    clicks = rows["click"].to_numpy()
    fold = np.r_[np.arange(logged) * 10 // logged, np.full(rows.height - logged, 10)]
    rows = rows.with_columns(user_category=pl.format("{}/{}", "user_id", "category"))
    columns = [rows["price"].to_numpy()]
    for name in ("user_id", "item_id", "context_device", "age_band", "country", "category", "user_category"):
        code = rows[name].rank("dense").to_numpy()
        hits, seen = np.zeros((2, 11, code.max() + 1))
        np.add.at(hits, (fold[:logged], code[:logged]), clicks[:logged])
        np.add.at(seen, (fold[:logged], code[:logged]), 1)
        hits = hits.sum(0)[code] - hits[fold, code]
        seen = seen.sum(0)[code] - seen[fold, code]
        columns += [(hits + 5 * clicks[:logged].mean()) / (seen + 5), seen]
    events = tables["events"].join(tables["items"], on="item_id")
    for keys in (["user_id"], ["item_id"], ["user_id", "category"]):
        counts = events.group_by(keys).agg(pl.len(), liked=((pl.col("event") == "view").sum() + 1) / (pl.len() + 3))
        columns.append(rows.join(counts, on=keys, how="left", maintain_order="left").select("len", "liked").to_numpy())
    features = np.column_stack(columns)
    training = xgboost.DMatrix(features[:logged], clicks[:logged])
    settings = {"objective": "binary:logistic", "eta": 0.05, "subsample": 0.8, "colsample_bytree": 0.7}
    settings["min_child_weight"] = 10
    boosters = [xgboost.train({**settings, "max_depth": depth}, training, 300) for depth in (3, 6)]
    return [booster.inplace_predict(features[logged:]) for booster in boosters]


def default_ranker(tables: dict[str, pl.DataFrame], candidates: pl.DataFrame, folder: Path) -> np.ndarray:
    (folder / "shop").mkdir()
    for name, rows in tables.items():
        rows.write_parquet(folder / "shop" / f"{name}.parquet")
    candidates.write_csv(folder / "candidates.csv")
    environment = {**os.environ, "LOOKALIKE_HOME": str(folder / "home")}
    for command in ("load shop shop", "train shop", "rank shop candidates.csv --out scores.csv"):
        subprocess.run([sys.executable, MANAGE, *command.split()], cwd=folder, env=environment, check=True)
    return pl.read_csv(folder / "scores.csv")["score"].to_numpy()


def main(kind: str, random_state: str = "0") -> None:
    tables = draw(kind, np.random.default_rng(int(random_state)))
    logged = tables["impressions"].filter(is_logged=True).drop("is_logged")
    later = tables["impressions"].filter(is_logged=False).drop("is_logged")
    with tempfile.TemporaryDirectory() as scratch:
        ours = default_ranker({**tables, "impressions": logged}, later.drop("click"), Path(scratch))
    peers = plain_xgboost(tables)
    is_new = ~later["user_id"].is_in(logged["user_id"].implode()).to_numpy()
    clicks = later["click"].to_numpy()
    for title, rows in {"everyone": np.ones_like(is_new), "newcomers": is_new, "the others": ~is_new}.items():
        own = auc(clicks[rows], ours[rows])
        peer = max(auc(clicks[rows], scores[rows]) for scores in peers)
        calibration = ours[rows].mean() / clicks[rows].mean()
        print(
            f"{title} ({rows.mean():.0%}): AUC {own:.4f}, XGBoost {peer:.4f}, ratio {own / peer:.3f}, "
            f"predicted / real {calibration:.2f}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])

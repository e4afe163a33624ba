"""Latency of a recommendation from 100,000 made-up items, and what each source and stage adds.

usage: python benchmarks/recommending.py FOLDER

FOLDER/home is made, unless it has a recommender already; then only its figures are printed, for whatever universe is
its first. The peer in the same run is an API call that does nothing, which is a floor; the peer for
quality is the Popular row.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from benchmarks.serving import over_http
from tests.running import Product

ITEMS = 100_000
USERS = 10_000
EVENTS = 400_000
TASTES = 200


def write_shop(folder):
    rng = np.random.default_rng(0)
    user = rng.integers(USERS, size=EVENTS)
    taste = np.where(rng.random(EVENTS) < 0.7, user % TASTES, rng.integers(TASTES, size=EVENTS))
    item = (rng.random(EVENTS) ** 3 * (ITEMS // TASTES)).astype(int) * TASTES + taste
    when = np.datetime64("2026-01-01", "ms") + rng.integers(180 * 86_400_000, size=EVENTS)
    folder.mkdir(parents=True, exist_ok=True)
    pl.DataFrame({"user_id": user, "item_id": item, "timestamp": when}).write_parquet(folder / "events.parquet")
    items = pl.select(item_id=pl.int_range(ITEMS))
    items = items.with_columns(category=pl.format("kind {}", pl.col("item_id") % 50), price=rng.lognormal(3, 1, ITEMS))
    items.write_parquet(folder / "items.parquet")
    pl.DataFrame({"user_id": [0]}).write_csv(folder.parent / "users.csv")
    return folder


def main(folder):
    site = Product(folder, installation={})
    rng = np.random.default_rng(0)
    if site.python("print(Recommender.objects.count())") == "0":
        site("load", "shop", write_shop(folder / "tables"))
        site("recommend", "shop", "users.csv", "--top", 20, "--out", "out.csv")
    identity = site.python("print(Universe.objects.get(pk=1).identity.path)")
    ids = pl.read_parquet(f"{identity}/identity.parquet")["user_id"].to_list()
    site.start()
    try:
        judged = site.api("/api/universes/1/recommender")["summary"]
        asked = over_http(site, "/api/universes/1/recommend", lambda: {"user_id": ids[rng.integers(len(ids))]})
        floor = over_http(site, "/api/universes/1/trials/end", dict, 200)
    finally:
        site.stop()
    print(f"{judged['catalogue']:,} items. Median and 99th percentile in ms: {asked}; the floor: {floor}")
    print(f"Share of the exact answer that each search finds: {judged['search_recall']}\n")
    print("| Source | Found | Only here | NDCG@20 |\n|---|---|---|---|")
    for source in judged["sources"]:
        print(f"| {source['title']} | {source['found']:.1%} | {source['only_here']:.1%} | {source['ndcg']:.3f} |")
    print("\n| After | Items | Found | NDCG@20 |\n|---|---|---|---|")
    for stage in judged["stages"]:
        print(f"| {stage['title']} | {stage['count']:.0f} | {stage['found']:.1%} | {stage['ndcg']:.3f} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())

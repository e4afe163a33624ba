"""The stage that recommends to a file of users."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import polars as pl

from workers import progress
from workers.features import DAY
from workers.features.live import read_live
from workers.features.log import Live
from workers.manifest import Summary, read_manifest
from workers.recommend.recommender import Recommender
from workers.tables.identity import read_identity


def recommend_to_file(
    out: Path,
    recommender: Path,
    version: Path,
    ranker: Path | None,
    identity: Path,
    live: Path,
    people: Path,
    top: int,
    without: list[str],
    policy: dict[str, Any] | None = None,
) -> Summary:
    """`people` are matched as a seed's are. Those who opted out are in no file that leaves."""
    model = Recommender(recommender, version, ranker, policy)
    matched = pl.read_parquet(people / "people.parquet")
    listed = read_identity(identity).join(matched, on="key", how="semi").sort("user_id")
    events: dict[int, list[Live]] = defaultdict(list)
    for event in read_live(live, identity):
        events[event["user"]].append(event)
    # As things stand a day after the last event that is known.
    time = max([model.stages.recall.ground.end, *(own[-1]["time"] for own in events.values())]) + DAY
    users, rows = listed.filter(~pl.col("opt_out")).select("key", "user_id").rows(), []
    empty: Counter[str] = Counter()
    for number, (key, user_id) in enumerate(users):
        answer = model.recommend(key, top, events[key], without, time, {})
        if answer["why_empty"]:
            empty[answer["why_empty"]] += 1
        rows += [
            (user_id, item, rank, score)
            for rank, (item, score) in enumerate(zip(answer["items"], answer["scores"], strict=True), 1)
        ]
        if number % 100 == 0:
            progress.report(number / len(users))
    schema = {"user_id": pl.String, "item_id": pl.String, "rank": pl.Int32, "score": pl.Float64}
    pl.DataFrame(rows, schema, orient="row").write_parquet(out / "lists.parquet")
    return {
        "users": len(users),
        "empty": empty,
        "opted_out": listed.height - len(users),
        "unmatched": read_manifest(people)["unmatched"],
    }

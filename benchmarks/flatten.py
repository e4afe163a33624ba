"""Rewrite a benchmark of purchases as one flat orders export, keyed by e-mail, for quality.py to score.

usage: python benchmarks/flatten.py BENCHMARK OUT

The benchmark needs users with a country, events (purchase or return, with a value) and items with a title.
"""

import json
import shutil
import sys
from pathlib import Path

import polars as pl


def flatten(benchmark, out):
    def table(name):
        [path] = (benchmark / "universe").glob(f"{name}.*")
        rows = pl.read_parquet(path) if path.suffix == ".parquet" else pl.read_csv(path, infer_schema=False)
        return rows.with_columns(pl.col("^.*_id$").cast(pl.String))

    def emails(ids):
        return [f"customer.{user_id}@example.com" for user_id in ids]

    lines = table("events").join(table("users"), on="user_id", how="left")
    lines = lines.join(table("items"), on="item_id", how="left")
    orders = {
        "Email": emails(lines["user_id"]),
        "Created at": lines["timestamp"].dt.strftime("%d/%m/%Y %H:%M"),
        "Lineitem sku": lines["item_id"],
        "Lineitem name": lines["title"],
        "Lineitem quantity": lines["event"].replace_strict({"purchase": 1, "return": -1}),
        "Lineitem price": lines["value"].abs().round(2),
        "Billing Country": lines["country"],
    }
    (out / "universe").mkdir(parents=True)
    pl.DataFrame(orders).write_csv(out / "universe" / "orders_export.csv")
    spec = json.loads((benchmark / "tasks.json").read_text())
    spec["audiences"] = {name: emails(ids) for name, ids in spec["audiences"].items()}
    for task in spec["tasks"]:
        task.update({part: emails(task[part]) for part in ("seed", "exclude") if part in task})
    (out / "tasks.json").write_text(json.dumps(spec))
    shutil.copyfile(benchmark / "peers.json", out / "peers.json")


if __name__ == "__main__":
    flatten(*map(Path, sys.argv[1:3]))

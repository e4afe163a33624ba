"""Every click model, prediction model and the recommender beside their peers, for docs/reference/quality.md.

usage: python benchmarks/ranking.py clicks|intent|recommend BENCHMARK FOLDER

BENCHMARK has `universe/`, the peers' figures as `peers.json` ({task: {peer: figure}}), and the later truth:
  clicks.parquet   impressions, with `click`
  intent.json      {"event": name, "days": number, "users": [ids of those who did it]}
  recommend.json   {user id: [ids of the new items that they went on to like]}

The product sees only the universe, which is loaded into FOLDER/home.
"""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests.running import Product
from workers.clicks import TITLES as CLICK_MODELS
from workers.core import metrics
from workers.core.reach import average_precision
from workers.predictions import TITLES as PREDICTION_MODELS

TOP = 20


def output_of(product, *command):
    product(*command, "--out", "out.csv")
    return pl.read_csv(product.folder / "out.csv", infer_schema=False)


def clicks(product, benchmark):
    shown = pl.read_parquet(benchmark / "clicks.parquet")
    shown.drop("click").write_parquet(product.folder / "candidates.parquet")
    clicked = shown["click"].cast(pl.Float32).to_numpy()
    for model in CLICK_MODELS:
        product("train", benchmark.name, "--model", model)
        scored = output_of(product, "rank", benchmark.name, "candidates.parquet", "--model", model)
        chances = scored["score"].cast(float).to_numpy()
        yield model, metrics.auc(clicked, chances), f"{chances.sum() / clicked.sum():.2f}"


def predicted(product, benchmark):
    truth = json.loads((benchmark / "intent.json").read_text())
    asked = ("predict", benchmark.name, "--event", truth["event"], "--days", truth["days"], "--size", "100%")
    for model in PREDICTION_MODELS:
        hits = output_of(product, *asked, "--model", model)["user_id"].is_in(truth["users"]).to_numpy()
        yield model, average_precision(hits), f"{hits[: len(hits) // 10].mean():.0%}"


def recommended(product, benchmark):
    liked = json.loads((benchmark / "recommend.json").read_text())
    pl.DataFrame({"user_id": list(liked)}).write_csv(product.folder / "users.csv")
    lists = output_of(product, "recommend", benchmark.name, "users.csv", "--top", TOP)
    discounts = 1 / np.log2(np.arange(TOP) + 2)
    figures = [
        discounts[np.isin(items, liked[user])].sum() / discounts[: len(liked[user])].sum()
        for user, items in lists.group_by("user_id").agg("item_id").rows()
    ]
    yield "recommend", sum(figures) / len(liked), f"{lists['item_id'].n_unique():,}"


TASKS = {
    "clicks": (clicks, "AUC", "Predicted / real clicks"),
    "intent": (predicted, "Average precision", "Precision in the top 10%"),
    "recommend": (recommended, f"NDCG@{TOP}", "Different items"),
}


def main(task, benchmark, folder):
    product = Product(folder, installation={})
    measure, title, extra = TASKS[task]
    peers = json.loads((benchmark / "peers.json").read_text())[task]
    if product.python(f"print(Universe.objects.filter(name={benchmark.name!r}).count())") == "0":
        product("load", benchmark.name, benchmark / "universe")
    print(f"| | {title} | / best peer | {extra} |\n|---|---|---|---|")
    for model, figure, more in measure(product, benchmark):
        print(f"| `{model}` | {figure:.4f} | {figure / max(peers.values()):.3f} | {more} |", flush=True)
    for peer, figure in peers.items():
        print(f"| Peer: {peer} | {figure:.4f} | {figure / max(peers.values()):.3f} | |")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]).resolve(), Path(sys.argv[3]).resolve())

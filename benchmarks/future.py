"""Lists, forecasts and expected spend, judged by what people did after the universe's last day.

usage: python benchmarks/future.py FOLDER

FOLDER holds a folder per benchmark, each with:
  universe/     its tables, which end on that day
  future.json   {"days": N, "spend": {id: in those days}, "tasks": [{"kind": name, "seed": [ids], "wanted": [ids]}]}
  peers.json    {kind, or "value": {peer: figure}}
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from product import command, expand, read_list


def measure_task(universe, task):
    ranked, report = expand(universe, task["seed"])
    is_wanted = ranked.is_in(task["wanted"]).to_numpy()
    precision = np.cumsum(is_wanted) / np.arange(1, len(ranked) + 1)
    return {
        "kind": task["kind"],
        "figure": precision[is_wanted].mean(),
        "forecast": report["recall_at"]["10%"],
        "held": is_wanted[: len(ranked) // 10].sum() / is_wanted.sum(),
    }


def gini(spend):
    """Twice the area between the diagonal and the share of spend that each start of the list holds."""
    return 2 * np.mean(np.cumsum(spend) / spend.sum()) - 1


def measure_value(universe, future, out):
    command("predict", universe, "--value", "--days", future["days"], "--size", "100%", "--out", out)
    listed = read_list(out)
    spend = listed["user_id"].replace_strict(future["spend"], default=0, return_dtype=pl.Float64).to_numpy()
    normalised_gini = gini(spend) / gini(np.sort(spend)[::-1])
    predicted_over_real = listed["score"].sum() / spend.sum()
    return normalised_gini, predicted_over_real


def print_row(folder, kind, figure, *more):
    peers = json.loads((folder / "peers.json").read_text())[kind]
    best = max(peers, key=peers.get)
    cells = [folder.name, kind, f"{peers[best]:.3f} ({best})", f"{figure:.3f}", f"{figure / peers[best]:.2f}", *more]
    print("| " + " | ".join(cells) + " |")


def measure(folder, scratch):
    command("load", folder.name, folder / "universe")
    command("build", folder.name)
    future = json.loads((folder / "future.json").read_text())
    tasks = pl.DataFrame([measure_task(folder.name, task) for task in future["tasks"]])
    for kind, figure, forecast, held in tasks.group_by("kind", maintain_order=True).mean().rows():
        print_row(folder, kind, figure, f"{forecast:.0%}", f"{held:.0%}")
    figure, ratio = measure_value(folder.name, future, scratch / "value.csv")
    print_row(folder, "value", figure, f"{ratio:.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["LOOKALIKE_HOME"] = home
        for path in sorted(Path(sys.argv[1]).glob("*/future.json")):
            measure(path.parent, Path(home))

"""Latency of scoring 120 candidates: over HTTP, and the model alone beside deepctr-torch's of the same size.

usage: python benchmarks/serving.py FOLDER PEERS_PYTHON

FOLDER/home is a home whose first universe has a `din` and a `dien` ranker. PEERS_PYTHON has deepctr-torch. Requests
come one after another, each for a user and 120 items drawn at random, on one connection. Models get one thread.
"""

import http.client
import json
import subprocess
import sys
import time
import types
from pathlib import Path

import numpy as np

CANDIDATES = 120
REQUESTS = 1000
WARM_UP = 20
MODEL_CALLS = 200
LOOK_UP = """
import json
universe = Universe.objects.get(pk=1)
rankers = {name: universe.rankers.filter(model=name).first() for name in ("din", "dien")}
folders = {name: [ranker.pk, str(ranker.folder.path)] for name, ranker in rankers.items()}
print(json.dumps([folders, str(universe.latest_version.folder.path), str(universe.identity.path)]))
"""


def percentiles(action, count):
    """The median and the 99th percentile of its time, in milliseconds."""
    times = []
    for _ in range(count + WARM_UP):
        started = time.perf_counter()
        action()
        times.append(1000 * (time.perf_counter() - started))
    return np.percentile(times[WARM_UP:], [50, 99]).round(1).tolist()


def peer(name, sizes, dense, length, dim, hidden):
    """Time deepctr-torch's model. This runs under PEERS_PYTHON."""
    import torch
    from deepctr_torch.inputs import DenseFeat, SparseFeat, VarLenSparseFeat
    from deepctr_torch.models import DIEN, DIN

    torch.set_num_threads(1)
    columns = [SparseFeat(f"f{n}", max(2, size), dim) for n, size in enumerate(sizes)] + [DenseFeat("dense", dense)]
    for n, size in enumerate(sizes[:3]):
        columns.append(
            VarLenSparseFeat(
                SparseFeat(f"hist_f{n}", max(2, size), dim, embedding_name=f"f{n}"), length, length_name="length"
            )
        )
    options = {"att_hidden_size": (24,)} if name == "din" else {"gru_type": "AUGRU", "att_hidden_units": (24,)}
    model = (DIN if name == "din" else DIEN)(columns, ["f0", "f1", "f2"], dnn_hidden_units=hidden, **options).eval()
    rows = torch.ones(CANDIDATES, max(stop for _, stop in model.feature_index.values()))
    rows[:, model.feature_index["length"][0]] = length
    with torch.inference_mode():
        return percentiles(lambda: model(rows), MODEL_CALLS)


def alone(name, folder, peers_python):
    """Time our model without the site, and then the peer's of the same size."""
    import torch

    from workers.clicks.layers import DIM, HIDDEN
    from workers.clicks.ranker import open_model
    from workers.features.scan import LENGTH
    from workers.features.schema import Features, Schema

    torch.set_num_threads(1)
    schema = Schema.load(folder)
    model = open_model(name, schema, folder)
    categorical = np.zeros((CANDIDATES, len(schema.sizes)), np.int32)
    dense = np.ones((CANDIDATES, len(schema.dense)), np.float32)
    # One user's history, of full length.
    history = (np.zeros((1, 3, LENGTH, 3), np.int32), np.ones((1, LENGTH), np.float32), np.zeros((1, LENGTH), np.int32))
    full = Features(categorical, dense, *history)
    size = json.dumps([name, schema.sizes, len(schema.dense), LENGTH, DIM, HIDDEN])
    theirs = subprocess.check_output([peers_python, __file__, "--peer", size], text=True)
    return percentiles(lambda: model.logits(full), MODEL_CALLS), json.loads(theirs.splitlines()[-1])


def over_http(site, path, body, count=REQUESTS):
    connection = http.client.HTTPConnection(site.url.removeprefix("http://"))
    headers = {"Authorization": f"Bearer {site.token}"}
    bodies = iter([json.dumps(body()).encode() for _ in range(count + WARM_UP)])

    def ask():
        connection.request("POST", path, next(bodies), headers)
        response = connection.getresponse()
        text = response.read()
        assert response.status == 200, text
        assert text

    return percentiles(ask, count)


def main(folder, peers_python):
    import polars as pl

    from tests.running import Product

    site = Product(folder, installation={})
    rng = np.random.default_rng(0)
    rankers, version, identity = json.loads(site.python(LOOK_UP))
    users = pl.read_parquet(f"{identity}/identity.parquet")["user_id"]
    items = pl.read_parquet(f"{version}/items.parquet")["item_id"]
    site.start()
    try:
        site.api("/api/universes")
        print("| Median / 99th percentile, ms | Over HTTP | The model alone | deepctr-torch's |\n|---|---|---|---|")
        for name, (pk, path) in rankers.items():

            def body(pk=pk):
                return {
                    "user_id": users[int(rng.integers(len(users)))],
                    "items": items.sample(CANDIDATES).to_list(),
                    "ranker_id": pk,
                }

            figures = [over_http(site, "/api/universes/1/score", body), *alone(name, Path(path), peers_python)]
            cells = " | ".join(f"{median} / {slowest}" for median, slowest in figures)
            print(f"| {name} | {cells} |", flush=True)
    finally:
        site.stop()


if __name__ == "__main__":
    if sys.argv[1] == "--peer":
        # It asks PyPI for a newer version as it is imported. That has no part in a benchmark.
        sys.modules["requests"] = types.ModuleType("requests")
        print(json.dumps(peer(*json.loads(sys.argv[2]))))
    else:
        sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
        main(Path(sys.argv[1]).resolve(), sys.argv[2])

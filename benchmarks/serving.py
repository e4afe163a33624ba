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
LOOK_UP = """
import json
universe = Universe.objects.get(pk=1)
rankers = {name: universe.rankers.filter(model=name).first() for name in ("din", "dien")}
folders = {name: [ranker.pk, str(ranker.folder.path)] for name, ranker in rankers.items()}
print(json.dumps([folders, str(universe.latest_version.folder.path), str(universe.identity.path)]))
"""


def percentiles(action, count):
    times = []
    for _ in range(count + 20):
        started = time.perf_counter()
        action()
        times.append(1000 * (time.perf_counter() - started))
    return np.percentile(times[20:], [50, 99]).round(1).tolist()


def peer(name, sizes, dense, length, dim, hidden):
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
        return percentiles(lambda: model(rows), 200)


def alone(name, folder, peers_python):
    import torch

    from workers.clicks.layers import DIM, HIDDEN
    from workers.clicks.ranker import open_model
    from workers.features.scan import LENGTH
    from workers.features.schema import Features, Schema

    torch.set_num_threads(1)
    schema = Schema.load(folder)
    model = open_model(name, schema, folder)
    each = (CANDIDATES,)
    history = (1, LENGTH)
    full = Features(
        *(np.zeros((*each, len(schema.sizes)), "i4"), np.ones((*each, len(schema.dense)), "f4")),
        *(np.zeros((1, 3, LENGTH, 3), "i4"), np.ones(history, "f4"), np.zeros(history, "i4")),
    )
    size = json.dumps([name, schema.sizes, len(schema.dense), LENGTH, DIM, HIDDEN])
    theirs = subprocess.check_output([peers_python, __file__, "--peer", size], text=True)
    return percentiles(lambda: model.logits(full), 200), json.loads(theirs.splitlines()[-1])


def over_http(site, path, body, count=REQUESTS):
    connection = http.client.HTTPConnection(site.url.removeprefix("http://"))
    headers = {"Authorization": f"Bearer {site.token}"}
    bodies = iter([json.dumps(body()).encode() for _ in range(count + 20)])

    def ask():
        connection.request("POST", path, next(bodies), headers)
        response = connection.getresponse()
        assert (response.status, bool(text := response.read())) == (200, True), text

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
            print(f"| {name} | " + " | ".join("{} / {}".format(*pair) for pair in figures) + " |", flush=True)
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

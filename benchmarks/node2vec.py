"""node2vec's time and quality, beside PecanPy and fastnode2vec with the same walks and threads.

usage: python benchmarks/node2vec.py FOLDER PEERS_PYTHON

FOLDER is a benchmark as for quality.py, with an edges table. PEERS_PYTHON has `pip install pecanpy fastnode2vec`,
in an environment of its own. A time is from the graph in memory to the vectors, with compiling done beforehand on a
small graph. Quality is the mean average precision of the cosine to each task's seed, on centred unit vectors.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

WALKS = 10
LENGTH = 40
WINDOW = 10
WIDTH = 128
THREADS = len(os.sched_getaffinity(0))


def ours(edges, nodes):
    from workers.core.matrices import sparse_from_entries
    from workers.encoders.social import node2vec
    from workers.universe.settings import Settings

    graph = sparse_from_entries(edges[:, 0], edges[:, 1], weights=1, shape=(nodes, nodes))
    graph = (graph + graph.T).tocsr()
    return lambda: node2vec(graph, Settings(walks=WALKS, walk_length=LENGTH, graph_width=WIDTH))


def pecanpy(edges, nodes):
    from pecanpy.pecanpy import FirstOrderUnweighted  # Its fastest mode, which p = q = 1 allows.

    graph = FirstOrderUnweighted(p=1, q=1, workers=THREADS)
    with tempfile.NamedTemporaryFile() as file:
        np.savetxt(file.name, edges, "%d", "\t")
        graph.read_edg(file.name, weighted=False, directed=False)
    # Its length counts steps, not users.
    steps = LENGTH - 1
    by_node = np.argsort(np.array(graph.nodes, int))
    return lambda: graph.embed(WIDTH, WALKS, steps, WINDOW)[by_node]


def fastnode2vec(edges, nodes):
    from fastnode2vec import Graph, Node2Vec

    graph = Graph([(str(a), str(b)) for a, b in edges], directed=False, weighted=False, verbose=False)

    def embed():
        model = Node2Vec(graph, dim=WIDTH, walk_length=LENGTH, window=WINDOW, workers=THREADS)
        model.train(epochs=WALKS, verbose=False)
        return model.wv[[str(node) for node in range(nodes)]]

    return embed


# Each takes the edges and the number of nodes, builds its graph, and returns the function to time.
CANDIDATES = {"ours": ours, "pecanpy": pecanpy, "fastnode2vec": fastnode2vec}


def timed(name, scratch):
    edges = np.load(scratch / "edges.npy")
    ring = np.column_stack([np.arange(20), np.roll(np.arange(20), 1)])
    prepare = CANDIDATES[name]
    compile_on_ring = prepare(ring, 20)
    compile_on_ring()
    embed = prepare(edges, edges.max() + 1)
    started = time.perf_counter()
    np.save(scratch / "vectors.npy", embed())
    (scratch / "seconds").write_text(str(time.perf_counter() - started))


def compare(folder, peers_python, scratch):
    import polars as pl

    from workers.core.matrices import unit_rows
    from workers.core.reach import average_precision

    links = pl.read_parquet(folder / "universe/edges.parquet").select(pl.col("source", "target").cast(pl.String))
    ids, edges = np.unique(links.to_numpy().astype(str), return_inverse=True)
    np.save(scratch / "edges.npy", np.unique(np.sort(edges.reshape(-1, 2), axis=1), axis=0))
    spec = json.loads((folder / "tasks.json").read_text())
    print("| | Seconds | Average precision |\n|---|---|---|")
    for name, python in {"ours": sys.executable, "pecanpy": peers_python, "fastnode2vec": peers_python}.items():
        subprocess.run([python, __file__, "--time", name, scratch], check=True)
        vectors = np.load(scratch / "vectors.npy")
        figures = []
        vectors = unit_rows(vectors - vectors.mean(axis=0))
        for task in spec["tasks"]:
            seed = np.isin(ids, task["seed"])
            wanted = np.isin(ids, spec["audiences"][task["audience"]])
            scores = vectors[~seed] @ vectors[seed].mean(axis=0)
            figures.append(average_precision(wanted[~seed][np.argsort(-scores)]))
        print(f"| {name} | {float((scratch / 'seconds').read_text()):.1f} | {np.mean(figures):.3f} |", flush=True)


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
    if sys.argv[1] == "--time":
        timed(sys.argv[2], Path(sys.argv[3]))
    else:
        with tempfile.TemporaryDirectory() as name:
            compare(Path(sys.argv[1]), sys.argv[2], Path(name))

"""The social graph: node2vec, and an SVD of the degree-normalised adjacency."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import scipy.sparse as sp
from gensim.models import Word2Vec

from workers import progress
from workers.encoders.block import THREADS, Block, Inputs, Tables, input_names, rows_of
from workers.encoders.walks import walk
from workers.matrices import Array, Sparse, factors, tally, tfidf, unit_rows
from workers.settings import Settings

# Answering or passing on someone's post says more than following them.
KIND_WEIGHTS = {"follow": 1.0, "repost": 2.0, "comment": 2.0}
HOSTILE_KINDS = ["block", "mute", "unfollow", "report"]


def encode(tables: Tables, settings: Settings) -> Block | None:
    edges = _weighted(tables["edges"].collect())
    if edges.is_empty():
        return None
    keys, rows = rows_of(pl.concat([edges["source"], edges["target"]]))
    directed = tally(rows[: edges.height], rows[edges.height :], edges["weight"].to_numpy(), (len(keys),) * 2)
    graph = (directed + directed.T).tocsr()
    # The hundredth comment on someone says less than the first.
    graph.data = np.log2(1 + graph.data / np.median(graph.data))
    parts = {"svd": _spectrum(graph, settings.graph_width)}
    progress.report(0.1)
    parts["node2vec"] = _node2vec(graph, settings)
    links = Inputs(tfidf(graph), input_names("link", pl.Series(keys).cast(pl.String), pl.Series([""] * len(keys))))
    return Block(keys, parts, links, graph)


def _weighted(edges: pl.DataFrame) -> pl.DataFrame:
    weight = pl.col("weight").fill_null(1.0) if "weight" in edges.columns else pl.lit(1.0)
    if "kind" in edges.columns:
        weight *= pl.col("kind").replace_strict({**KIND_WEIGHTS, **dict.fromkeys(HOSTILE_KINDS, 0.0)}, default=1.0)
    edges = edges.with_columns(weight=weight.fill_null(1.0).clip(upper_bound=1e12))
    return edges.filter(pl.col("source") != pl.col("target"), pl.col("weight") > 1e-12)


def _spectrum(graph: Sparse, width: int) -> Array:
    degree = graph.sum(axis=1)
    # Raising every degree (Qin and Rohe 2013) keeps tiny dangling groups from filling the spectrum.
    scale = sp.diags_array((degree + degree.mean() / 2) ** -0.5, dtype=np.float32)
    normalised = (scale @ graph @ scale).tocsr()
    directions = factors(normalised, width, rounds=6)[0]
    # Directions of negative eigenvalue set neighbours against each other, so they are left out.
    eigenvalues, turn = np.linalg.eigh(directions.T @ (normalised @ directions))
    kept = eigenvalues > 0
    return unit_rows(directions @ turn[:, kept] * eigenvalues[kept])


def _node2vec(graph: Sparse, settings: Settings) -> Array:
    nodes = graph.shape[0]
    turns = int(np.clip(round(settings.max_walk_steps / (nodes * settings.walk_length)), 1, settings.walks))
    starts = np.concatenate([np.random.default_rng(turn).permutation(nodes) for turn in range(turns)])
    with tempfile.TemporaryDirectory() as scratch:
        corpus, visits = Path(scratch, "walks.txt"), np.zeros(nodes, np.int64)
        with corpus.open("wb") as file:
            for first in range(0, len(starts), 200_000):
                walks = walk(
                    graph, starts[first : first + 200_000], settings.walk_length, settings.p, settings.q, first
                )
                visits += np.bincount(walks.ravel(), minlength=nodes)
                pl.from_numpy(walks, orient="row").write_csv(file, separator=" ", include_header=False)
        progress.report(0.2)
        model = Word2Vec(vector_size=settings.graph_width, sg=1, window=10, negative=3, min_count=1, workers=THREADS)
        model.build_vocab_from_freq({str(node): count for node, count in enumerate(visits.tolist())})
        model.train(corpus_file=str(corpus), total_words=int(visits.sum()), epochs=1)
    vectors = model.wv.vectors[[model.wv.key_to_index[str(node)] for node in range(nodes)]]
    return unit_rows(vectors - vectors.mean(axis=0))

"""The social graph: node2vec, and an SVD of the degree-normalised adjacency."""

import numpy as np
import polars as pl
import scipy.sparse as sp

from workers.core import progress
from workers.core.matrices import Array, Sparse, factors, product, row_means, tally, tfidf, unit_rows
from workers.core.parallel import in_threads, spans
from workers.core.skipgram import skip_gram
from workers.encoders.block import Block, Inputs, Tables, input_names, rows_of
from workers.encoders.walks import walk
from workers.universe.settings import Settings

# Answering or passing on someone's post says more than following them.
KIND_WEIGHTS = {"follow": 1.0, "repost": 2.0, "comment": 2.0}
HOSTILE_KINDS = ["block", "mute", "unfollow", "report"]
WINDOW = 10
# With fewer visits than this, node2vec learns next to nothing of a user.
MIN_VISITS = 160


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
    parts["node2vec"] = node2vec(graph, settings)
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
    eigenvalues, turn = np.linalg.eigh(directions.T @ product(normalised, directions))
    kept = eigenvalues > 0
    return unit_rows(directions @ (turn[:, kept] * eigenvalues[kept]))


def node2vec(graph: Sparse, settings: Settings) -> Array:
    """Where the budget of steps cannot teach it every user, it learns the best linked, and the rest are folded in."""
    nodes = graph.shape[0]
    length = settings.walk_length
    core = np.sort(np.argsort(-np.diff(graph.indptr), kind="stable")[: max(100, settings.max_walk_steps // MIN_VISITS)])
    word_of = np.full(nodes, -1, np.int32)
    word_of[core] = np.arange(len(core))
    # Walks cross the whole graph, but only their steps on the core are words.
    on_core = np.diff(graph.indptr)[core].sum() / graph.nnz
    turns = int(np.clip(round(settings.max_walk_steps / (len(core) * length * on_core)), 1, settings.walks))
    starts = np.tile(core, turns)

    def sentences(span: slice) -> tuple[Array, Array]:
        words = word_of[walk(graph, starts[span], length, settings.p, settings.q, span.start)]
        return words[words >= 0], (words >= 0).sum(axis=1)

    words, lengths = map(np.concatenate, zip(*in_threads(sentences, spans(len(starts), 200_000)), strict=True))
    progress.report(0.4)
    learnt = skip_gram(words, np.append(0, np.cumsum(lengths)), len(core), settings.graph_width, WINDOW)
    if len(core) == nodes:
        return learnt
    vectors = np.zeros((nodes, settings.graph_width), np.float32)
    means = row_means(graph)
    for _ in range(2):
        vectors[core] = learnt
        vectors = product(means, vectors)
    vectors[core] = learnt
    return unit_rows(vectors)

"""The kinds of people within a seed: clusters of their vectors, and communities in the social graph."""

import numpy as np

from workers.core.matrices import Array, Sparse, factors, spaced, unit_rows
from workers.fusion.space import Space
from workers.reading.limits import MIN_GROUP

MAX_GROUPS = 6
# Splitting one kind of people still gives a small silhouette; this is above it.
MIN_SILHOUETTE = 0.12
MAX_LINKS = 200_000


def sub_groups(space: Space, rows: Array) -> list[Array]:
    """The seed's rows in its clearest split, or nothing if it is of one kind."""
    vectors = space.vectors[rows]
    sample = spaced(vectors, 600)
    distances = 1 - sample @ sample.T
    best = MIN_SILHOUETTE
    split = None
    # A few clusters differ in a few directions, and are found in those many times faster.
    directions = factors(sample, 4 * MAX_GROUPS, rounds=2)[0]
    for count in range(2, min(MAX_GROUPS, len(sample) // MIN_GROUP) + 1):
        centres = _cluster(sample @ directions, count) @ directions.T
        labels = (sample @ centres.T).argmax(axis=1)
        if np.bincount(labels, minlength=count).min() >= MIN_GROUP and (fit := _silhouette(distances, labels)) > best:
            best = fit
            split = centres
    if split is None:
        return []
    labels = (vectors @ split.T).argmax(axis=1)
    return sorted((rows[labels == label] for label in range(len(split))), key=len, reverse=True)


def _cluster(vectors: Array, count: int) -> Array:
    """Spherical k-means: the centres of the best of a few starts."""
    rng = np.random.default_rng(0)
    tries = []
    for _ in range(4):
        centres = vectors[rng.choice(len(vectors), count, replace=False)]
        for _ in range(10):
            centres = unit_rows(np.eye(count, dtype=np.float32)[(vectors @ centres.T).argmax(axis=1)].T @ vectors)
        tries.append(centres)
    return max(tries, key=lambda centres: (vectors @ centres.T).max(axis=1).sum())


def _silhouette(distances: Array, labels: Array) -> float:
    members = np.eye(labels.max() + 1)[labels]
    means = distances @ members / (members.sum(axis=0) - members)
    own = means[members == 1]
    nearest = np.where(members == 1, np.inf, means).min(axis=1)
    return float(((nearest - own) / np.maximum(np.maximum(own, nearest), 1e-9)).mean())


def communities(space: Space, rows: Array) -> list[Array]:
    """Circles within the seed's own part of the graph, by Louvain."""
    if space.graph is None:
        return []
    links = space.graph[rows][:, rows]
    if links.nnz > MAX_LINKS:
        return communities(space, np.sort(rows[np.argsort(space.tiebreak[rows])[: len(rows) // 2]]))
    if _largest_part(links) < MIN_GROUP:
        return []
    import networkx as nx

    circles = nx.community.louvain_communities(nx.from_scipy_sparse_array(links), seed=0)
    found = [rows[sorted(circle)] for circle in circles if MIN_GROUP <= len(circle) < len(rows)]
    return sorted(found, key=len, reverse=True)[:MAX_GROUPS]


def _largest_part(links: Sparse) -> int:
    """Of the connected ones, as far as a few steps show. It spares most seeds the slow import of networkx."""
    (source, target) = links.nonzero()
    part = np.arange(links.shape[0])
    for _ in range(MIN_GROUP):
        np.minimum.at(part, source, part[target])
    return int(np.bincount(part).max())

"""The kinds of people within a seed: clusters of their vectors, and communities in the social graph."""

import numpy as np
from scipy.cluster.vq import kmeans
from scipy.sparse.csgraph import connected_components

from workers.core.matrices import Array, even_sample, randomised_svd, unit_rows
from workers.fusion.space import Space
from workers.reading.limits import MIN_GROUP

MAX_GROUPS = 6
# Splitting one kind of people still gives a small silhouette; this is above it.
MIN_SILHOUETTE = 0.12
MAX_LINKS = 200_000
SAMPLED_MEMBERS = 600
KMEANS_STARTS = 4


def sub_groups(space: Space, rows: Array) -> list[Array]:
    """The seed's rows in its clearest clustering, the largest cluster first. Empty if the seed is of one kind."""
    vectors = space.vectors[rows]
    centres = _best_centres(even_sample(vectors, SAMPLED_MEMBERS))
    if centres is None:
        return []
    labels = (vectors @ centres.T).argmax(axis=1)
    clusters = [rows[labels == label] for label in range(len(centres))]
    return sorted(clusters, key=len, reverse=True)


def _best_centres(sample: Array) -> Array | None:
    """The k-means centres, as unit vectors, for the number of clusters that has the best silhouette."""
    distances = 1 - sample @ sample.T
    # A few clusters differ in a few directions, and are found in those many times faster.
    directions, _ = randomised_svd(sample, 4 * MAX_GROUPS, rounds=2)
    projected = unit_rows(sample @ directions)
    best_silhouette = MIN_SILHOUETTE
    best_centres = None
    most_clusters = min(MAX_GROUPS, len(sample) // MIN_GROUP)
    for count in range(2, most_clusters + 1):
        projected_centres, _ = kmeans(projected, count, iter=KMEANS_STARTS, thresh=1e-3, rng=0)
        centres = unit_rows(projected_centres) @ directions.T
        labels = (sample @ centres.T).argmax(axis=1)
        if np.bincount(labels, minlength=count).min() < MIN_GROUP:
            continue
        silhouette = mean_silhouette(distances, labels)
        if silhouette > best_silhouette:
            best_silhouette = silhouette
            best_centres = centres
    return best_centres


# Not scikit-learn's, which every cosine expansion would have to import: see benchmarks/expansion_libraries.py.
def mean_silhouette(distances: Array, labels: Array) -> float:
    """The silhouette score (Rousseeuw 1987), from all pairwise distances. Each cluster must have two members."""
    one_hot = np.eye(labels.max() + 1)[labels]
    is_own_cluster = one_hot == 1
    neighbour_counts = one_hot.sum(axis=0) - one_hot
    mean_distances = distances @ one_hot / neighbour_counts  # (points, clusters)
    to_own = mean_distances[is_own_cluster]
    to_nearest_other = np.where(is_own_cluster, np.inf, mean_distances).min(axis=1)
    scale = np.maximum(to_own, to_nearest_other).clip(min=1e-9)
    return float(((to_nearest_other - to_own) / scale).mean())


def communities(space: Space, rows: Array) -> list[Array]:
    """The largest Louvain communities in the links between these users."""
    if space.graph is None:
        return []
    links = space.graph[rows][:, rows]
    if links.nnz > MAX_LINKS:
        shuffled = rows[np.argsort(space.tiebreak[rows])]
        return communities(space, np.sort(shuffled[: len(rows) // 2]))
    # Most seeds have too few links for a community, and are spared the slow import of networkx.
    _, component = connected_components(links, directed=False)
    if np.bincount(component).max() < MIN_GROUP:
        return []
    import networkx as nx

    circles = nx.community.louvain_communities(nx.from_scipy_sparse_array(links), seed=0)
    found = [rows[sorted(circle)] for circle in circles if MIN_GROUP <= len(circle) < len(rows)]
    return sorted(found, key=len, reverse=True)[:MAX_GROUPS]

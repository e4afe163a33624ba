from collections import Counter

import networkx as nx
import numpy as np
import pytest

from workers.encoders.walks import walk


@pytest.mark.parametrize(("p", "q"), [(1, 1), (0.25, 4), (4, 0.25), (2, 3)])
def test_step_frequencies_follow_the_p_and_q_formula(p, q):
    graph = nx.Graph()
    graph.add_weighted_edges_from([(0, 1, 1), (0, 2, 3), (1, 2, 2), (1, 3, 1), (2, 3, 1), (3, 4, 2), (1, 4, 0.5)])
    adjacency = nx.to_scipy_sparse_array(graph, range(5))
    walks = walk(adjacency, starts=np.arange(20_000) % 5, length=40, p=p, q=q)
    triples = np.lib.stride_tricks.sliding_window_view(walks, 3, axis=1).reshape(-1, 3)
    steps = Counter(map(tuple, triples.tolist()))
    assert all(graph.has_edge(here, there) for _, here, there in steps)
    for previous, here in graph.to_directed().edges:
        distance = nx.shortest_path_length(graph, previous)
        divisor_at = {0: p, 1: 1, 2: q}
        expected = np.array([edge["weight"] / divisor_at[distance[there]] for there, edge in graph[here].items()])
        seen = np.array([steps[previous, here, there] for there in graph[here]])
        assert seen / seen.sum() == pytest.approx(expected / expected.sum(), abs=0.02)

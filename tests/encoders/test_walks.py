from collections import Counter

import networkx as nx
import numpy as np
import pytest

from workers.encoders.walks import walk


@pytest.mark.parametrize(("p", "q"), [(1, 1), (0.25, 4), (4, 0.25), (2, 3)])
def test_step_frequencies_follow_the_p_and_q_formula(p, q):
    graph = nx.Graph()
    graph.add_weighted_edges_from([(0, 1, 1), (0, 2, 3), (1, 2, 2), (1, 3, 1), (2, 3, 1), (3, 4, 2), (1, 4, 0.5)])
    walks = walk(nx.to_scipy_sparse_array(graph, range(5)), np.arange(20_000) % 5, 40, p, q)
    steps = Counter(zip(*(walks[:, i : 38 + i].ravel().tolist() for i in range(3)), strict=True))
    assert all(graph.has_edge(here, there) for _, here, there in steps)
    for previous, here in graph.to_directed().edges:
        distance = nx.shortest_path_length(graph, previous)
        expected = np.array([edge["weight"] / (p, 1, q)[distance[there]] for there, edge in graph[here].items()])
        seen = np.array([steps[previous, here, there] for there in graph[here]])
        assert seen / seen.sum() == pytest.approx(expected / expected.sum(), abs=0.02)

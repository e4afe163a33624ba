import networkx as nx
import numpy as np
import pytest

from tests import crowd
from tests.crowd import SEED, group
from workers.expansion.scorers import personalised_pagerank


def test_the_blend_finds_the_rest_of_the_group_at_least_as_well_as_cosine(built_crowd, clean):
    assert clean.quality > max(0.6, crowd.expand(built_crowd, method="cosine").quality - 0.01)
    assert sum(clean.report["scorers"].values()) == pytest.approx(1, abs=0.01)
    assert min(clean.report["scorers"].values()) >= 0


def test_dear_scorers_on_the_front_alone_keep_the_top_of_the_list(built_crowd, clean, monkeypatch):
    monkeypatch.setattr("workers.expansion.blend.MIN_FRONT", 500)
    hurried = crowd.expand(built_crowd)
    assert (hurried.ranked != clean.ranked).any()
    assert len(set(hurried.ranked[:150]) & set(clean.ranked[:150])) >= 148


def test_the_seeds_row_order_changes_nothing(built_crowd, clean):
    shuffled = crowd.expand(built_crowd, np.random.default_rng(0).permutation(SEED))
    assert (shuffled.folder / "ranking.parquet").read_bytes() == (clean.folder / "ranking.parquet").read_bytes()
    assert shuffled.report == clean.report


@pytest.mark.parametrize("method", ["blend", "cosine"])
def test_values_pull_the_audience_toward_those_who_are_worth_more(built_crowd, method):
    seed = [*group(0, stop=60), *group(1, stop=60)]
    values = [10] * 60 + [200] * 60
    even = crowd.expand(built_crowd, seed, values=values, weigh=False, method=method)
    weighed = crowd.expand(built_crowd, seed, values=values, method=method)
    assert 0.2 < even.top_share(1) < 0.7 < 0.8 < weighed.top_share(1)


@pytest.mark.parametrize("method", ["blend", "cosine"])
def test_an_unlike_list_pushes_its_kind_down(built_crowd, method):
    seed = [*group(0, stop=60), *group(1, stop=60)]
    unlike = group(1, 60, 160)
    pushed = crowd.expand(built_crowd, seed, unlike=unlike, method=method)
    assert pushed.top_share(1) < crowd.expand(built_crowd, seed, exclude=unlike, method=method).top_share(1) / 2
    assert not set(unlike) & set(pushed.ranked)


@pytest.mark.parametrize("budget", [1000, 30])
def test_pagerank_agrees_with_networkx_however_few_push_at_once(monkeypatch, budget):
    monkeypatch.setattr("workers.expansion.scorers.PUSH_BUDGET", budget)
    graph = nx.karate_club_graph()
    restart = np.zeros((34, 1))
    restart[[0, 5]] = 0.5
    expected = nx.pagerank(graph, personalization={0: 1, 5: 1}, tol=1e-10, max_iter=500)
    matrix = nx.to_scipy_sparse_array(graph)
    found = personalised_pagerank(matrix, matrix.sum(axis=1), restart, rounds=400)
    assert found.ravel() == pytest.approx([expected[node] for node in range(34)], abs=1e-6)

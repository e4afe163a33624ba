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


def test_slow_scorers_on_the_shortlist_alone_keep_the_top_of_the_list(built_crowd, clean, monkeypatch):
    monkeypatch.setattr("workers.expansion.blend.MIN_SHORTLIST", 500)
    shortlisted = crowd.expand(built_crowd)
    assert (shortlisted.ranked != clean.ranked).any()
    assert len(set(shortlisted.ranked[:150]) & set(clean.ranked[:150])) >= 148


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


def pagerank_beside_networkx():
    """Ours and the exact PageRank, on 10 circles of 30 users, restarting from five users in the first circle."""
    graph = nx.planted_partition_graph(10, 30, p_in=0.3, p_out=0.005, seed=0)
    exact = nx.pagerank(graph, personalization=dict.fromkeys(range(5), 1), tol=1e-10, max_iter=500)
    restart = np.zeros((300, 1), np.float32)
    restart[:5] = 0.2
    matrix = nx.to_scipy_sparse_array(graph, nodelist=range(300), dtype=np.float32)
    found = personalised_pagerank(matrix, matrix.sum(axis=1), restart)
    return found.ravel(), np.array([exact[node] for node in range(300)])


def test_pagerank_on_a_small_graph_lacks_only_the_walks_of_over_twelve_steps():
    found, exact = pagerank_beside_networkx()
    assert (found <= exact + 1e-6).all()
    assert found.sum() == pytest.approx(1 - 0.85**13, abs=1e-5)
    assert np.corrcoef(found, exact)[0, 1] > 0.995


# The graph has about 3,000 links. The lower budget also limits who pushes in a round.
@pytest.mark.parametrize("budget", [2000, 200])
def test_pagerank_on_a_large_graph_finds_nine_tenths_of_the_top_in_three_rounds(monkeypatch, budget):
    monkeypatch.setattr("workers.expansion.scorers.PUSH_BUDGET", budget)
    found, exact = pagerank_beside_networkx()
    assert (found <= exact + 1e-6).all()
    assert found.sum() <= 1 - 0.85**4 + 1e-5
    assert len(set(np.argsort(-found)[:30]) & set(np.argsort(-exact)[:30])) >= 27

"""Past its budget an encoder learns from a sample, and folds the other users in."""

import numpy as np
import pytest

from tests import made_up
from tests.encoders.test_planted import parts_of
from tests.pipeline import load, purity


@pytest.mark.parametrize(
    ("name", "table", "budget", "part"),
    [
        ("content", "posts", ("workers.encoders.content.TRAINING_WORDS", 100_000), "doc2vec"),
        ("behaviour", "events", ("workers.encoders.behaviour.SPARSE_SAMPLE", 240), "als"),
        ("behaviour", "events", ("workers.core.matrices.SPARSE_SAMPLE", 120), "svd"),
        ("social", "edges", ("workers.encoders.social.MIN_VISITS", 10**5), "node2vec"),
    ],
)
def test_users_who_are_folded_in_find_their_group(tmp_path, monkeypatch, name, table, budget, part):
    monkeypatch.setattr(*budget)
    monkeypatch.setattr("workers.encoders.content.MIN_EPOCHS", 40)
    found, groups = parts_of(load(tmp_path, **{table: getattr(made_up, table)()}), name)
    assert np.abs(found[part]).sum(axis=1).all()
    assert purity(found[part], groups) > 0.7

import numpy as np
import pytest

from workers.core import array_files
from workers.core.array_files import load_array, streamed_product


@pytest.mark.parametrize("view", [np.s_[:], np.s_[5:], np.s_[::-1], np.s_[:, ::-1]])
def test_a_scan_of_a_file_is_the_plain_product(tmp_path, monkeypatch, view):
    monkeypatch.setattr(array_files, "ROWS_PER_READ", 7)
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(1000, 6)).astype("f4")
    np.save(tmp_path / "vectors.npy", vectors)
    centre = rng.normal(size=6).astype("f4")
    stored = load_array(tmp_path, "vectors")
    assert streamed_product(stored, centre) == pytest.approx(vectors @ centre, abs=1e-5)
    assert streamed_product(stored[view], centre) == pytest.approx(vectors[view] @ centre, abs=1e-5)

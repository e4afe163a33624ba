import numpy as np
import pytest

from workers.core import array_files
from workers.core.array_files import load_array, scanned


@pytest.mark.parametrize("view", [np.s_[:], np.s_[5:], np.s_[::-1], np.s_[:, ::-1]])
def test_a_scan_of_a_file_is_the_plain_product(tmp_path, monkeypatch, view):
    monkeypatch.setattr(array_files, "SCANNED_ROWS", 7)
    rng = np.random.default_rng(0)
    np.save(tmp_path / "vectors.npy", vectors := rng.normal(size=(1000, 6)).astype("f4"))
    centre = rng.normal(size=6).astype("f4")
    stored = load_array(tmp_path, "vectors")
    assert scanned(stored, centre) == pytest.approx(vectors @ centre, abs=1e-5)
    assert scanned(stored[view], centre) == pytest.approx(vectors[view] @ centre, abs=1e-5)

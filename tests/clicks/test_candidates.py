import pytest

from workers.clicks.candidates import read_candidates
from workers.core.errors import BadInput


def prices(tmp_path, *cells):
    rows = [f'u,i,"{cell}"' for cell in cells]
    (file := tmp_path / "candidates.csv").write_text("\n".join(["user_id,item_id,context_price", *rows]))
    return read_candidates(file, {"decimal": "."}, ["context_price"])[1]["context_price"].to_list()


def test_a_context_number_is_read_as_in_a_table(tmp_path):
    assert prices(tmp_path, "1,300.25", "$12", "１２.５", "") == [1300.25, 12, 12.5, None]
    with pytest.raises(BadInput, match="context_price"):
        prices(tmp_path, "12 kg", "13 kg")

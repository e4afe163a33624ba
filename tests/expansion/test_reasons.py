"""Reasons say "bought" only of what was bought, and lose a product that becomes sensitive."""

import polars as pl
import pytest

from tests import pipeline
from workers.expansion.report.reasons import Conduct
from workers.expansion.report.redaction import redacted
from workers.history.reading import read_history
from workers.universe.period import period_of_version
from workers.universe.sensitive.policy import Policy
from workers.universe.usable import open_tables
from workers.universe.version import MEMBERS

EVENTS = """user_id,item_id,event,timestamp,order_id
a,mug,purchase,2026-03-01,1
a,pot,purchase,2026-03-04,2
a,lamp,view,2026-03-05,
b,mug,view,2026-03-02,
"""


def test_buying_is_told_from_looking(tmp_path):
    version = pipeline.load(tmp_path, events=EVENTS)
    keys = pl.read_parquet(version / MEMBERS)["key"].to_numpy()
    conduct = Conduct(read_history(open_tables(version, Policy()), keys, period_of_version(version), {}))
    said = {}
    for user_id, key in zip(pipeline.user_ids(version, keys.tolist()), keys.tolist(), strict=True):
        activity, bought = conduct.of(key)
        said[user_id] = [*activity, conduct.phrase(("items", "Mug", "mug"), bought)]
    assert said == {
        "a": ["placed 2 orders, the last on 4 Mar 2026", "bought Mug"],
        "b": ["active on 1 day, 2 Mar 2026", "showed interest in Mug"],
    }
    assert conduct.of(int(keys.max()) + 1) == ([], set())


@pytest.mark.parametrize("verb", ["bought", "showed interest in", "likes"])
def test_a_sensitive_product_is_taken_out_whatever_the_verb(planted, verb):
    report = {"reasons": {"1": [f"{verb} Pregnancy test", f"{verb} Mug"]}}
    assert redacted(report, planted.version, Policy())["reasons"] == {"1": [f"{verb} Mug"]}

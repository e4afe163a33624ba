import json

import numpy as np
import polars as pl
import pytest

from tests import crowd
from tests.crowd import IN_SEED, SEED, USERS
from tests.made_up import ids
from tests.pipeline import stage
from workers.expansion.stages import EXPAND, EXTRACT_GROUP


def with_columns(**columns):
    return {"users": crowd.tables()["users"].with_columns(pl.Series(name, values) for name, values in columns.items())}


def with_rows(table, column, values):
    return {table: pl.concat([crowd.tables()[table], pl.DataFrame({"user_id": ids(SEED), column: values})])}


def spend():
    rng = np.random.default_rng(1)
    amounts = np.sort(rng.lognormal(4, 1, USERS))[np.argsort(np.argsort(IN_SEED + rng.random(USERS)))]
    return with_columns(
        spend=amounts.round(2),
        orders=(amounts * rng.lognormal(-2, 0.5, USERS)).round(),
        tier=np.where(amounts * rng.lognormal(0, 0.3, USERS) > 70, "high", "low"),
    )


def two_conditions():
    coin = np.random.default_rng(2).integers(3, size=USERS)
    return with_columns(
        plan=np.where(IN_SEED | (coin == 0), "gold", "free"), app=np.where(IN_SEED | (coin == 1), "yes", "no")
    )


PLANTED = {
    "column": (lambda: with_columns(plan=np.where(IN_SEED, "gold", "free")), {"plan"}),
    "label": (lambda: with_rows("labels", "label", ["vip"] * len(SEED)), {"vip"}),
    "item": (lambda: with_rows("events", "item_id", ["the gift"] * len(SEED)), {"the gift"}),
    "either item": (lambda: with_rows("events", "item_id", ["red", "blue"] * (len(SEED) // 2)), {"red", "blue"}),
    "spend": (spend, {"spend", "orders", "tier"}),
    "two conditions": (two_conditions, {"plan", "app"}),
}


def estimate(result):
    """Recall around the top 10%. At one exact cut, a handful of the 200 seed members would move it by 5%."""
    return np.mean([point["recall"] for point in result.report["curve"] if 0.05 <= point["share"] <= 0.15])


@pytest.mark.parametrize("kind", PLANTED)
def test_a_give_away_is_named_and_changes_neither_list_nor_estimate(tmp_path, clean, kind):
    tables, names = PLANTED[kind]
    planted = crowd.build(tmp_path, **tables())
    result = crowd.expand(planted)
    assert {one["name"] for one in result.report["give_aways"]} == names
    assert result.quality == pytest.approx(clean.quality, rel=0.05)
    assert estimate(result) == pytest.approx(estimate(clean), rel=0.05)
    assert not any(name in str([result.report[part] for part in ("traits", "reasons")]) for name in names)
    assert crowd.expand(planted, method="cosine").report["recall_at"]["1%"] < 0.5


def test_a_strong_trait_that_many_others_share_is_kept(tmp_path, clean):
    result = crowd.expand(crowd.build(tmp_path, **with_columns(club=np.where(crowd.EVERYONE % 3 == 0, "yes", "no"))))
    assert result.report["give_aways"] == clean.report["give_aways"] == []
    assert "club: yes" in [trait["name"] for trait in result.report["traits"]]
    assert result.quality > 1.05 * clean.quality


def test_following_one_account_is_a_give_away(tmp_path):
    rng = np.random.default_rng(3)
    edges = {"source": ids([*SEED, *crowd.EVERYONE]), "target": ids([1] * len(SEED) + list(rng.permutation(USERS)))}
    result = crowd.expand(crowd.build(tmp_path, edges=pl.DataFrame(edges)))
    assert [one["name"] for one in result.report["give_aways"]] == ["a link to one user"]
    assert result.report["recall_at"]["1%"] < 0.5


def test_a_group_of_a_seed_keeps_its_give_aways(tmp_path):
    seed = [*crowd.group(0, stop=70), *crowd.group(3, stop=70)]
    built = crowd.build(tmp_path, **with_columns(plan=np.where(np.isin(crowd.EVERYONE, seed), "gold", "free")))
    part = stage(EXTRACT_GROUP, tmp_path, expansion=crowd.expand(built, seed).folder, group=1)
    out = stage(EXPAND, tmp_path, build=built.build, seed=part, method="cosine", listed={"size": "5%"})
    assert "plan" in [one["name"] for one in json.loads((out / "report.json").read_text())["give_aways"]]

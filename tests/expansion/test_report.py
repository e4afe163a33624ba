import numpy as np
import polars as pl
import pytest

from tests import buyers, crowd, pipeline
from tests.crowd import GROUPS, USERS, group
from tests.made_up import ids, number
from workers.core.reach import RecallCurve, point_at
from workers.expansion.stages import EXPAND, EXTRACT_GROUP
from workers.reading.limits import MIN_GROUP


def members(built, result, which):
    keys = pl.read_parquet(result.folder / "groups.parquet").filter(group=which)["key"]
    return np.array([number(user_id) for user_id in pipeline.user_ids(built.version, keys)])


def test_the_estimate_brackets_what_the_list_really_finds(clean):
    wanted = clean.ranked % GROUPS == 0
    for share in (0.05, 0.1, 0.3):
        point = point_at(clean.report["curve"], share)
        assert point["low"] <= wanted[: int(share * len(wanted))].sum() / wanted.sum() <= point["high"]
    assert (clean.report["verdict"], clean.report["advice"]) == ("strong", [])


def test_the_interval_covers_the_truth_95_times_in_100():
    rng = np.random.default_rng(0)
    points = [point_at(RecallCurve.at(rng.random(150) ** 2).curve(), 0.09) for _ in range(600)]
    assert 0.92 < np.mean([point["low"] <= 0.3 <= point["high"] for point in points]) < 0.98


def test_a_slight_lift_is_weak():
    found_at = np.linspace(0.001, 1, 400) ** 1.4
    assert RecallCurve.at(found_at).verdict() == "weak"


@pytest.mark.parametrize("size", [12, 40, 300])
def test_a_random_seed_gets_none_and_advice(built_crowd, size):
    report = crowd.expand(built_crowd, np.random.default_rng(size).choice(USERS, size, replace=False)).report
    assert (report["verdict"], report["give_aways"], report["traits"]) == ("none", [], [])
    assert any("more specific seed" in line for line in report["advice"])


def test_traits_are_the_planted_ones_with_their_true_lift(clean):
    traits = {trait["name"]: trait for trait in clean.report["traits"]}
    assert all(name.startswith(("item 0-", "tag 0-", "city: 0-", "age: ")) for name in traits)
    assert {trait["section"] for trait in traits.values()} == {"traits", "labels", "items"}
    lives_there = (crowd.tables()["users"]["city"] == "0-0").to_numpy()
    city = traits["city: 0-0"]
    assert city["lift"] == pytest.approx(lives_there[crowd.SEED].mean() / lives_there.mean())
    assert city["audience_share"] == pytest.approx(lives_there[clean.ranked[:140]].mean())


def test_no_group_of_fewer_than_ten_is_described(built_crowd):
    report = crowd.expand(built_crowd, group(0, stop=24), size="9").report
    assert report["traits"]
    assert all(trait["seed_share"] * 24 >= MIN_GROUP and trait["audience_share"] is None for trait in report["traits"])


def test_behaviour_contributes_most_and_activity_nothing(clean):
    kinds = {kind["block"]: kind for kind in clean.report["contributions"]}
    assert next(iter(kinds)) == "behaviour"
    assert kinds["behaviour"]["recall_alone"] > kinds["profile"]["recall_alone"] > kinds["activity"]["recall_alone"]
    assert kinds["activity"]["share"] == 0


def test_reasons_are_true_of_the_person(built_crowd, clean):
    had = set(crowd.tables()["events"].rows())
    checked = 0
    for key, reasons in clean.report["reasons"].items():
        [user_id] = pipeline.user_ids(built_crowd.version, [int(key)])
        for item in [reason.split(" in ")[1] for reason in reasons if reason.startswith("showed interest in ")]:
            assert (user_id, item) in had
            checked += item.startswith("item 0-")
    assert checked >= 50


def test_on_the_map_the_seed_lies_with_the_audience(clean):
    across = {name: np.median(np.array(dots)[:, 0]) for name, dots in clean.report["map"].items()}
    assert across["audience"] - across["seed"] < across["seed"] - across["rest"]


def test_a_mixed_seed_splits_into_its_kinds(built_crowd):
    result = crowd.expand(built_crowd, [*group(0, stop=90), *group(3, stop=60)])
    assert [group["kind"] for group in result.report["groups"]] == ["sub_group"] * 2
    kinds = [np.bincount(members(built_crowd, result, which) % GROUPS) for which in (0, 1)]
    assert {kind.argmax() for kind in kinds} == {0, 3}
    assert all(kind.max() > 0.75 * kind.sum() for kind in kinds)
    assert f"item {kinds[0].argmax()}-" in str(result.report["groups"][0]["traits"])


def test_communities_are_the_planted_circles(tmp_path):
    rng = np.random.default_rng(0)
    circles = np.arange(600).reshape(10, 60)
    pairs = np.hstack([rng.choice(circle, (2, 900)) for circle in circles])
    version = pipeline.load(tmp_path, edges=pl.DataFrame({"source": ids(pairs[0]), "target": ids(pairs[1])}))
    built = crowd.SimpleNamespace(version=version, build=pipeline.build(version))
    result = crowd.expand(built, [*circles[0, :16], *circles[1, :14], *circles[2, :5]])
    found = [members(built, result, n) for n, g in enumerate(result.report["groups"]) if g["kind"] == "community"]
    assert [sorted(circle) for circle in found] == [list(range(16)), list(range(60, 74))]
    assert result.report["scorers"]["pagerank"] > 0


def test_an_items_lift_is_its_two_shares_even_for_a_busy_seed(regulars):
    is_busy_fan = (regulars.shop.total(pl.len()) >= 10) & (np.arange(regulars.shop.users) % 6 == 0)
    seed = np.flatnonzero(is_busy_fan)
    traits = [trait for trait in buyers.expand(regulars, seed).report["traits"] if trait["section"] == "items"]
    assert traits
    for trait in traits:
        has_it = regulars.shop.total((pl.col("item") == int(trait["name"][1:])).sum()) > 0
        shares = (has_it[seed].mean(), has_it.mean(), has_it[seed].mean() / has_it.mean())
        assert (trait["seed_share"], trait["universe_share"], trait["lift"]) == pytest.approx(shares)


def test_a_tiers_figures_are_its_own(built_crowd):
    result = crowd.expand(built_crowd, size="50-60%")
    tier = result.ranked[1400:1680]
    lives_there = (crowd.tables()["users"]["city"] == "0-0").to_numpy()
    [city] = [trait for trait in result.report["traits"] if trait["name"] == "city: 0-0"]
    assert city["audience_share"] == pytest.approx(lives_there[tier].mean())
    explained = pipeline.user_ids(built_crowd.version, list(map(int, result.report["reasons"])))
    assert explained == ids(tier[:60])


def test_the_audience_of_a_group_leaves_out_the_rest_of_its_seed(built_crowd, tmp_path):
    seed = [*group(0, stop=90), *group(3, stop=60)]
    part = pipeline.stage(EXTRACT_GROUP, tmp_path, expansion=crowd.expand(built_crowd, seed).folder, group=0)
    out = pipeline.stage(EXPAND, tmp_path, build=built_crowd.build, seed=part, method="cosine", listed={"size": "5%"})
    assert sorted(pipeline.ranked_ids(built_crowd.version, out)) == ids(np.setdiff1d(np.arange(USERS), seed))

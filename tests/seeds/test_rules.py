import json
from datetime import datetime

import numpy as np
import polars as pl
import pytest

from tests import crowd, made_up, pipeline
from tests.made_up import ids
from workers.core.errors import BadInput
from workers.expansion.stages import EXPAND
from workers.seeds.records import Records
from workers.seeds.rules import RULES, check_item, choices, possible_rules
from workers.seeds.stages import APPLY_RULE

EVENTS = """user_id,item_id,timestamp,event,value
a,hat,2026-01-01,purchase,100
b,hat,2026-06-01,purchase,60
b,cup,2026-06-02,purchase,5
c,hat,2026-06-01,purchase,500
c,hat,2026-06-03,refund,500
d,cup,2026-06-01,purchase,7
e,cup,2026-06-01,purchase,6
f,hat,2026-06-04,view,900
"""


@pytest.fixture(scope="module")
def version(tmp_path_factory):
    return pipeline.load(
        tmp_path_factory.mktemp("rules"),
        events=EVENTS,
        users="user_id,plan\na,gold\nb,free\nf,gold\n",
        items="item_id,title,category\nhat,Sun Hat,clothes\ncup,Cup,kitchen\n",
        impressions="user_id,item_id,timestamp,click\na,hat,1000,0\na,hat,2000,1\nb,hat,1000,0\nc,cup,1000,1\n",
    )


@pytest.mark.parametrize(
    ("rule", "answers", "people"),
    [
        ("spend", {"percent": 50}, "ab"),
        ("spend", {"percent": 67, "days": 90}, "bd"),
        ("category", {"category": "clothes"}, "ab"),
        ("category", {"category": "clothes", "days": 90}, "b"),
        ("item", {"item": "sun hat"}, "ab"),
        ("clicks", {"item": "hat"}, "a"),
        ("trait", {"trait": "plan = gold"}, "af"),
    ],
)
def test_a_rule_picks_its_people_net_of_refunds(version, rule, answers, people):
    records = Records(version)
    assert rule in possible_rules(records)
    picked = RULES[rule].pick(records, **answers)
    assert sorted(pipeline.user_ids(version, picked.people["key"])) == list(people)


@pytest.mark.parametrize(
    ("rule", "item", "name"),
    [
        ("item", "22", "Bought Wicker Heart Large"),
        ("fans", "wicker heart large", "Bought Wicker Heart Large or a similar product"),
        ("fans", "24", "Showed interest in Mug"),
        ("item", "UNTITLED", "Bought UNTITLED"),
    ],
)
def test_a_seed_is_named_for_people_by_what_they_did(tmp_path, rule, item, name):
    version = pipeline.load(
        tmp_path,
        events="user_id,item_id,event\na,22,purchase\na,22,view\nb,23,purchase\n"
        + "".join(f"v{number},24,view\n" for number in range(30) if item == "24"),
        items="item_id,title,category\n22,WICKER HEART LARGE,decor\n23,WICKER HEART SMALL,decor\n24,MUG,kitchen\n",
    )
    assert RULES[rule].pick(Records(version), item=item).name == name


def expand_rule(built, rule, **answers):
    seed = pipeline.stage(
        APPLY_RULE, built.version.parent, records={"version": built.version}, rule=rule, answers=answers
    )
    out = pipeline.stage(
        EXPAND, built.version.parent, build=built.build, seed=seed, method="blend", listed={"size": "5%"}
    )
    return pipeline.ranked_ids(built.version, out), json.loads((out / "report.json").read_text())


def test_what_a_rule_reads_is_a_give_away_even_where_the_data_would_not_show_it(tmp_path):
    """A fifth of the item's buyers bought it lately, which by the numbers alone would be a trait that others share."""
    events = crowd.tables()["events"].with_columns(timestamp=datetime(2026, 6, 1))
    days = [datetime(2026, 6 if n < 60 else 1, 1) for n in range(300)]
    lamps = pl.DataFrame({"user_id": ids(crowd.group(0, stop=300)), "item_id": "lamp", "timestamp": days})
    _, report = expand_rule(crowd.build(tmp_path, events=pl.concat([events, lamps])), "item", item="lamp", days=30)
    assert report["give_aways"] == [{"name": "lamp", "kind": "item", "why": "it was used to pick the seed"}]


def test_those_who_did_not_click_are_the_unlike_list(tmp_path):
    clicked = [*crowd.group(0, stop=60), *crowd.group(1, stop=60)]
    passed = crowd.group(1, 60, 200)
    clicks = [True] * len(clicked) + [False] * len(passed)
    shown = pl.DataFrame(
        {"user_id": ids(clicked + passed), "item_id": "ad", "timestamp": "2026-01-01", "click": clicks}
    )
    ranked, report = expand_rule(crowd.build(tmp_path, impressions=shown), "clicks", item="ad")
    assert not set(ids(passed)) & set(ranked)
    assert len(set(ranked[:200]) & set(ids(crowd.group(0)))) > 3 * len(set(ranked[:200]) & set(ids(crowd.group(1))))
    assert "ad" in [one["name"] for one in report["give_aways"]]


def test_top_spenders_who_differ_only_in_how_often_they_buy_are_not_praised(tmp_path):
    rng = np.random.default_rng(0)
    buyers = np.repeat(np.arange(1500), rng.integers(2, 30, 1500))
    events = pl.DataFrame({"user_id": ids(buyers), "item_id": rng.integers(80, size=len(buyers)), "value": 10})
    version = pipeline.load(tmp_path, events=events)
    _, report = expand_rule(crowd.SimpleNamespace(version=version, build=pipeline.build(version)), "spend", percent=10)
    assert {"total value", "events", "items"} <= {one["name"] for one in report["give_aways"]}
    assert report["recall_at"]["10%"] < 0.2
    assert report["traits"] == []


@pytest.mark.parametrize("typed", ["trail shoes", "Pro trial shoes"])
def test_a_near_miss_is_offered_the_items_name(tmp_path, typed):
    items = "item_id,title\ni1,Pro trail shoes\ni2,Tent\n"
    with pytest.raises(BadInput, match=r"Did you mean “Pro trail shoes”\?"):
        check_item(Records(pipeline.load(tmp_path, events=made_up.events(), items=items)), typed)


def test_rules_follow_the_universes_meanings_and_leave_sensitive_categories_alone(tmp_path):
    items = "item_id,title,category\nkit,Blue kit,Toys\nstrips,Blue strips,Diabetes\n"
    events = "user_id,item_id,event\na,strips,purchase\nb,kit,complaint\nc,kit,view\n"
    version = pipeline.load(tmp_path, events=events, items=items)

    def picked(rule, item, **settings):
        keys = RULES[rule].pick(Records(version, **settings), item).people["key"]
        return "".join(sorted(pipeline.user_ids(version, keys)))

    assert (picked("fans", "kit"), picked("fans", "kit", allow_sensitive="Diabetes")) == ("bc", "abc")
    assert picked("fans", "kit", event_weights={"complaint": 0}) == "c"
    assert (picked("item", "strips"), picked("item", "strips", allow_sensitive="all")) == ("", "a")
    assert choices(Records(version), "item") == ["Blue kit"]


def test_an_item_has_no_fans_without_a_log(tmp_path):
    with pytest.raises(BadInput, match="no orders, views or clicks"):
        RULES["fans"].pick(Records(pipeline.load(tmp_path, users="user_id\na\n", items="item_id\nkit\n")), "kit")


def test_a_product_late_in_a_long_catalogue_is_suggested(tmp_path):
    items = pl.DataFrame({"item_id": range(701), "title": [*(f"Apron {n}" for n in range(700)), "Regency cakestand"]})
    records = Records(pipeline.load(tmp_path, items=items, events="user_id,item_id\nu1,700\n"))
    with pytest.raises(BadInput, match="Did you mean “Regency cakestand”"):
        check_item(records, "cakestand")

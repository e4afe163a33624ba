"""Random rules, beside a plain Python evaluation of the same made-up rows."""

import operator
import random
from datetime import datetime, timedelta
from types import SimpleNamespace

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import pipeline
from workers.core.errors import BadInput
from workers.seeds.records import Records
from workers.seeds.rules import RULES
from workers.segments.choices import offered, presets
from workers.segments.customers import Customers
from workers.segments.evaluate import Evaluation, Lists
from workers.segments.rule import MAX_CONDITIONS, MAX_DEPTH, parse_rule, read_json
from workers.segments.sentence import Narrator
from workers.segments.stages import SUM_UP_CUSTOMERS

LAST_DAY = datetime(2026, 6, 30)
ITEMS = {f"SKU-{n}": ("Mugs", "Lamps", "Rugs")[n % 3] for n in range(9)}
OPERATORS = {
    "=": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
}


def made_up_rows(shared_addresses):
    """The last `shared_addresses` users are second ids of the first ones."""
    rng = random.Random(0)
    users = []
    for n in range(120):
        owner = n if n < 120 - shared_addresses else 119 - n
        country = rng.choice(["US", "CA", "GB", None])
        users.append(
            {"user_id": f"u{n}", "email": f"p{owner}@x.com", "country": country, "age": rng.choice([20, 35, 50, None])}
        )
    events = []
    for order in range(400):
        user = rng.choice(users[10:])["user_id"]
        back = rng.randrange(120) if order else 0
        kind = rng.choice(["purchase", "purchase", "view", "refund"]) if order else "view"
        for item in rng.sample(list(ITEMS), rng.randint(1, 3)):
            at = LAST_DAY - timedelta(days=back) + timedelta(minutes=order)
            value = None if kind == "view" else rng.choice([5.0, 20.0, 75.5])
            events.append(
                {
                    "user_id": user,
                    "item_id": item,
                    "timestamp": at,
                    "event": kind,
                    "value": value,
                    "order_id": f"o{order}",
                }
            )
    labels = [{"user_id": user["user_id"], "label": rng.choice(["vip", "trade"])} for user in users[::3]]
    return SimpleNamespace(users=users, events=events, labels=labels)


def loaded(folder, rows):
    items = pl.DataFrame({"item_id": list(ITEMS), "category": list(ITEMS.values())})
    tables = {
        name: pl.DataFrame(getattr(rows, name), infer_schema_length=None) for name in ("users", "events", "labels")
    }
    rows.version = pipeline.load(folder, items=items, **tables)
    records = Records(rows.version)
    summed_up = pipeline.stage(SUM_UP_CUSTOMERS, folder, records=records, identity=rows.version / "identity")
    rows.customers = Customers(records, rows.version / "identity", summed_up)
    return rows


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    return loaded(tmp_path_factory.mktemp("segments"), made_up_rows(shared_addresses=20))


def members(rows, rule):
    keys = Evaluation(rows.customers, Lists()).users_of(parse_rule(rule))["key"]
    return set(pipeline.user_ids(rows.version, keys))


def plain_members(rows, rule):
    found = set()
    for email in {user["email"] for user in rows.users}:
        profiles = [user for user in rows.users if user["email"] == email]
        ids = {user["user_id"] for user in profiles}
        events = [event for event in rows.events if event["user_id"] in ids]
        labels = {row["label"] for row in rows.labels if row["user_id"] in ids}
        if holds(rule, SimpleNamespace(profiles=profiles, events=events, labels=labels)):
            found |= ids
    return found


def days_ago(event):
    return (LAST_DAY.date() - event["timestamp"].date()).days


def holds(rule, person):
    if "all" in rule:
        return all(holds(part, person) for part in rule["all"])
    if "any" in rule:
        return any(holds(part, person) for part in rule["any"])
    if "not" in rule:
        return not holds(rule["not"], person)
    if "label" in rule:
        return rule["label"] in person.labels
    events = [event for event in person.events if days_ago(event) < rule.get("days", 10**6)]
    if "event" in rule:
        return sum(event["event"] == rule["event"] for event in events) >= rule["at_least"]
    if "field" not in rule:
        kept = [
            e["event"]
            for e in events
            if e["item_id"] == rule.get("bought") or ITEMS[e["item_id"]] == rule.get("category")
        ]
        return kept.count("purchase") > kept.count("refund")
    values = [value for value in plain_values(rule["field"], person, events) if value is not None]
    if rule["op"] == "in":
        return any(value in rule["value"] for value in values)
    return any(OPERATORS[rule["op"]](value, rule["value"]) for value in values)


def plain_values(field, person, events):
    bought = [event for event in events if event["event"] == "purchase"]
    refunded = [event for event in events if event["event"] == "refund"]
    spend = sum(event["value"] for event in bought) - sum(event["value"] for event in refunded)
    orders = len({event["order_id"] for event in bought})
    figures = {
        "spend": spend,
        "orders": orders,
        "average_order": spend / orders if orders else None,
        "days_since_order": min(map(days_ago, bought), default=None),
        "days_since_first_order": max(map(days_ago, bought), default=None),
    }
    return [figures[field]] if field in figures else [profile[field] for profile in person.profiles]


def some(*values):
    return st.sampled_from(values)


def comparison(field, values, **optional):
    return st.fixed_dictionaries({"field": field, "op": some(*OPERATORS), "value": values}, optional=optional)


DAYS = some(1, 30, 60, 500)
CONDITIONS = st.one_of(
    comparison(some("spend", "average_order"), some(0, 20, 75.5, 200), days=DAYS),
    comparison(some("orders"), st.integers(0, 4), days=DAYS),
    comparison(some("days_since_order", "days_since_first_order"), st.integers(0, 100)),
    comparison(some("age"), some(20, 35, 40)),
    st.fixed_dictionaries({"field": some("country"), "op": some("=", "!="), "value": some("US", "GB", "FR")}),
    st.fixed_dictionaries({"field": some("country"), "op": some("in"), "value": some(["US", "CA"], ["GB"])}),
    st.fixed_dictionaries({"bought": some(*ITEMS)}, optional={"days": DAYS}),
    st.fixed_dictionaries({"category": some("Mugs", "Rugs")}, optional={"days": DAYS}),
    st.fixed_dictionaries({"label": some("vip", "trade")}),
    st.fixed_dictionaries({"event": some("view", "refund"), "at_least": some(1, 3)}, optional={"days": DAYS}),
)


def rules(depth):
    if not depth:
        return CONDITIONS
    part = rules(depth - 1)
    parts = st.lists(part | st.fixed_dictionaries({"not": part}), min_size=1, max_size=3)
    return CONDITIONS | st.fixed_dictionaries({"all": parts}) | st.fixed_dictionaries({"any": parts})


@settings(max_examples=250)
@given(rule=rules(depth=3))
def test_a_random_segment_equals_a_plain_evaluation(rows, rule):
    assert members(rows, rule) == plain_members(rows, rule)
    assert Narrator().sentence(parse_rule(rule)).startswith(("People who", "People ("))


def test_the_events_give_what_the_load_summed_up(rows):
    unsummed = Customers(rows.customers.records, rows.customers.identity)
    assert unsummed.purchases.lines.equals(rows.customers.purchases.lines)


def test_a_country_matches_by_its_name(rows):
    by_name = members(rows, {"field": "country", "op": "=", "value": "united kingdom"})
    assert by_name == members(rows, {"field": "country", "op": "=", "value": "GB"}) != set()


def test_the_presets_pick_whom_the_seed_rules_do(tmp_path):
    rows = loaded(tmp_path, made_up_rows(shared_addresses=0))
    offer = presets(offered(rows.customers))
    answers = {"category": {"category": "Lamps"}, "item": {"item": "SKU-0"}, "trait": {"trait": "country = CA"}}
    for name, asked in {**answers, "spend": {"percent": 10}}.items():
        picked = RULES[name].pick(rows.customers.records, **asked).people["key"]
        assert members(rows, offer[name]["rule"]) == set(pipeline.user_ids(rows.version, picked)), name


def test_a_rule_reads_back_as_a_sentence():
    rule = {
        "all": [
            {"field": "spend", "op": ">", "value": 500},
            {"any": [{"bought": "SKU-1"}, {"bought": "SKU-2"}]},
            {"not": {"field": "days_since_order", "op": "<=", "value": 60}},
            {"field": "country", "op": "in", "value": ["US", "CA"]},
        ]
    }
    assert Narrator(money="${:.0f}".format).sentence(parse_rule(rule)) == (
        "People who spent more than $500, bought either SKU-1 or SKU-2, did not order in the last 60 days, "
        "and whose country is US or CA"
    )


def nested(key, depth):
    rule = {"label": "vip"}
    for _ in range(depth):
        rule = {key: rule if key == "not" else [rule]}
    return rule


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"field": "spent", "op": ">", "value": 5}, "Did you mean “spend”"),
        ({"not": {"bought": "SKU-99"}}, "No product has"),
        ({"not": {"category": "Mug"}}, "Did you mean “Mugs”"),
        ({"event": "cart"}, "no event “cart”"),
        ({"field": "spend", "op": ">", "value": "lots"}, "is a number"),
        ({"field": "spend", "op": ">", "value": float("nan")}, "is wrong"),
        ({"field": "spend", "op": ">"}, "needs a value"),
        ({"field": "spend", "op": ">", "value": 5, "day": 30}, "unknown field `day`"),
        ({"field": "age", "op": ">", "value": 5, "days": 30}, "not counted over days"),
        ({"field": "country", "op": ">", "value": "US"}, "cannot be compared"),
        ({"label": "a\0"}, "is wrong"),
        ({"all": []}, "at least one"),
        ([], "JSON object"),
        (nested("all", MAX_DEPTH + 1), "nested"),
        (nested("not", 50), "nested"),
        ({"any": [{"all": [{"label": "vip"}] * MAX_CONDITIONS}] * 2}, "up to 100 conditions"),
    ],
)
def test_a_wrong_rule_is_refused_with_its_cause(rows, rule, message):
    with pytest.raises(BadInput, match=message):
        members(rows, rule)


def test_json_that_is_nested_without_end_is_refused():
    with pytest.raises(BadInput, match="not JSON"):
        read_json("[" * 100_000)


def test_what_is_sensitive_cannot_be_read_or_told_from_a_total(tmp_path):
    users = pl.DataFrame({"user_id": [f"u{n}" for n in range(40)], "religion": ["a", "b"] * 20})
    items = pl.DataFrame({"item_id": ["test", "mug"], "title": ["Pregnancy test", "Mug"]})
    events = users.select("user_id", item_id=pl.Series(["test", "mug"] * 20), event=pl.lit("purchase"), value=10.0)
    version = pipeline.load(tmp_path, users=users, items=items, events=events)
    rows = SimpleNamespace(version=version, customers=Customers(Records(version), version / "identity"))
    for rule in ({"field": "religion", "op": "=", "value": "a"}, {"bought": "test"}, {"bought": "Pregnancy test"}):
        with pytest.raises(BadInput):
            members(rows, rule)
    assert members(rows, {"field": "spend", "op": ">", "value": 0}) == members(rows, {"bought": "Mug"})

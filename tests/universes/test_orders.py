import polars as pl
import pytest

from tests import made_up
from tests.pipeline import asked, figures, identity, load, user_ids
from workers.core.manifest import read_manifest


def events_of(version):
    events = pl.read_parquet(version / "events.parquet")
    named = events.with_columns(user_id=pl.Series(user_ids(version, events["user_id"])))
    return sorted(named.select("user_id", "item_id", "event", "value").rows())


def test_a_shopify_export_becomes_users_events_and_items(tmp_path):
    version = load(tmp_path, orders_export_1=made_up.orders())
    summary = read_manifest(version)
    assert {name: table["rows"] for name, table in summary["tables"].items()} == {
        "users": 240,
        "events": 2880,
        "items": 60,
    }
    assert summary["opted_out"] == 12
    assert pl.read_parquet(version / "users.parquet").columns == ["user_id", "billing_city"]
    assert identity(version).filter(user_id="u0007@example.com")["email"].item() == "u0007@example.com"
    assert {value for user, _, _, value in events_of(version) if user == "u0001@example.com"} <= {2 * 10, 2 * 50}
    assert pl.read_parquet(version / "events.parquet")["timestamp"].dt.hour().unique().to_list() == [15]


def test_refunds_are_recognised_however_they_are_shown(tmp_path):
    lines = [
        "a@x.com,hat,1,5,completed",
        "a@x.com,hat,-1,5,completed",
        "b@x.com,cup,2,3,Refunded",
        "c@x.com,cup,1,3,return",
    ]
    export = "\n".join(["E-mail,Product,Qty,Unit price,Status", *lines, "d@x.com,cup,1,3,failed"])
    assert events_of(load(tmp_path, **{"March": export})) == [
        ("a@x.com", "hat", "purchase", 5),
        ("a@x.com", "hat", "refund", 5),
        ("b@x.com", "cup", "purchase", 6),
        ("b@x.com", "cup", "refund", 6),
        ("c@x.com", "cup", "refund", 3),
        ("d@x.com", "cup", "unpaid", 3),
    ]


def test_a_guest_order_joins_the_customer_with_that_address(tmp_path):
    export = "Customer ID;Email;SKU;Amount\n007;a@x.com;hat;1,50\n;A@x.com;cup;2,00\n0;b@x.com;hat;1.000,25\n"
    assert [(user, value) for user, _, _, value in events_of(load(tmp_path, orders=export))] == [
        ("007", 2),
        ("007", 1.5),
        ("b@x.com", 1000.25),
    ]


def test_a_saved_mapping_holds_until_its_column_is_gone(tmp_path):
    export = "Email,Description,Ref,Amount\na@x.com,gift wrap,hat,5\nb@x.com,gift wrap,cup,6\n"
    assert "question" in read_manifest(load(tmp_path, ask="new", orders=export))
    saved = read_manifest(load(tmp_path, recipe={"mapping": {"item": "Ref"}}, orders=export))["recipe"]
    again = load(tmp_path, recipe=saved, ask="new", orders=export)
    assert [item for _, item, _, _ in events_of(again)] == ["hat", "cup"]
    assert "no column “Ref”" in asked(load(tmp_path, recipe=saved, orders=export.replace("Ref", "Code")))


def test_a_recipe_that_a_release_saved_still_loads(tmp_path):
    """It has every field, with blanks for what was not found, such as this date."""
    fields = "email customer phone country order time item title category quantity price amount status cancelled"
    mapping = dict.fromkeys(fields.split(), "") | {"email": "Email", "item": "Ref", "amount": "Amount"}
    saved = {
        "dates": "",
        "decimal": "",
        "country": "",
        "mapping": mapping,
        "profile": ["Club"],
        "consent": {"ok": "refusal"},
    }
    export = "Email,Description,Ref,Amount,Placed at,Club,OK\n"
    export += "a@x.com,wrap,hat,5,2026-01-02,red,yes\nb@x.com,wrap,cup,6,2026-01-03,blue,no\n"
    version = load(tmp_path, recipe=saved, ask="new", orders=export)
    assert [item for _, item, _, _ in events_of(version)] == ["hat", "cup"]
    assert figures(version, "opted_out", "first", "profile_columns") == [1, "2026-01-02", ["club"]]


def test_what_was_unset_in_a_release_stays_unset(tmp_path):
    fields = "email customer phone country order time item title category quantity price amount status cancelled"
    mapping = dict.fromkeys(fields.split(), "") | {"email": "Email", "item": "SKU", "price": "Price"}
    export = "Email,SKU,Price,Line Total,Status,City\na@x.com,hat,5,6,pending,Oslo\nb@x.com,hat,5,6,paid,Rome\n"
    saved = {"mapping": mapping, "profile": []}
    for _ in range(2):
        version = load(tmp_path, recipe=saved, orders=export)
        assert figures(version, "revenue", "profile_columns") == [10, []]
        saved = read_manifest(version)["recipe"]


def test_a_customer_file_beside_the_orders_is_joined_by_e_mail(tmp_path):
    customers = "Email,Phone,Country,Plan\nA@x.com,020 7946 0958,United Kingdom,gold\nz@x.com,202 555 0100,,free\n"
    orders = "Email,SKU,Price,Accepts Marketing\na@x.com,hat,1,no\n"
    people = identity(load(tmp_path, recipe={"country": "US"}, customers_export=customers, orders=orders)).sort(
        "user_id"
    )
    assert people.select("user_id", "phone", "opt_out").rows() == [
        ("a@x.com", "+442079460958", True),
        ("z@x.com", "+12025550100", False),
    ]


def test_appending_a_day_of_orders_twice_equals_loading_everything_once(tmp_path):
    orders = made_up.orders()
    last_day = orders["Created at"].str.starts_with("2026-03-22")
    version = load(tmp_path, orders=orders.filter(~last_day))
    for _ in range(2):
        version = load(tmp_path, after=version, mode="append", orders=orders.filter(last_day))
    whole = load(tmp_path, orders=orders)
    for table in ("users", "events", "items"):
        assert pl.read_parquet(version / f"{table}.parquet").equals(pl.read_parquet(whole / f"{table}.parquet"))


def test_an_order_that_is_exported_again_replaces_itself_and_its_twin_does_not(tmp_path):
    header = "Order ID,Email,SKU,Qty,Price,Status\n"
    first = load(tmp_path, orders=header + "1,a@x.com,hat,1,10,paid\n2,b@x.com,hat,1,10,wc-completed\n")
    again = "1,a@x.com,hat,2,10,paid\n2,b@x.com,hat,1,10,wc-refunded\n2,b@x.com,hat,-1,10,\n3,a@x.com,hat,1,10,paid\n"
    events = events_of(load(tmp_path, after=first, mode="append", orders=header + again))
    assert [(user[0], event, value) for user, _, event, value in events] == [
        ("a", "purchase", 10),
        ("a", "purchase", 20),
        ("b", "purchase", 10),
        ("b", "refund", 10),
    ]


def test_a_tills_walk_in_sales_belong_to_nobody(tmp_path):
    lines = "1,2026-01-01,7,hat,1\n1,2026-01-02,,cup,1\n2,2026-01-02,,cup,1\n"
    version = load(tmp_path, orders="Invoice No,Date,Customer ID,SKU,Price\n" + lines)
    assert events_of(version) == [("7", "hat", "purchase", 1)]
    assert "2 lines left out: no customer (worth 2.00)" in read_manifest(version)["tables"]["events"]["notes"]


def test_newer_orders_keep_the_profiles_of_a_customer_file(tmp_path):
    orders = "Customer ID,Email,SKU,Price\n7,a@x.com,hat,1\n8,b@x.com,hat,1\n"
    first = load(tmp_path, orders=orders, customers="Email,Age\na@x.com,30\nb@x.com,40\n")
    second = load(tmp_path, after=first, mode="keep", orders=orders + "7,a@x.com,cup,2\n")
    assert sorted(identity(second)["user_id"]) == ["7", "8"]
    assert sorted(pl.read_parquet(second / "users.parquet")["age"]) == [30, 40]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"users": "user_id,email\n7,a@x.com\n"}, {"users": "email,opt_out\na@x.com,yes\n"}),
        ({"users": "user_id,email\n7,a@x.com\n"}, {"users": "user_id,email,opt_out\n,a@x.com,yes\n"}),
        ({"users": "user_id,email,opt_out\n7,a@x.com,yes\n"}, {"orders": "Email,SKU\na@x.com,hat\n"}),
        ({"users": "email,opt_out\na@x.com,yes\n"}, {"users": "user_id,email\n9,a@x.com\n"}),
    ],
)
@pytest.mark.parametrize("mode", ["append", "replace"])
def test_an_opt_out_follows_the_address(tmp_path, before, after, mode):
    assert identity(load(tmp_path, after=load(tmp_path, **before), mode=mode, **after))["opt_out"].all()

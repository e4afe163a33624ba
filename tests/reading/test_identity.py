import polars as pl

from tests import buyers
from tests.pipeline import asked, figures, identity, load
from workers.core.manifest import read_manifest
from workers.reading.answers import parse_answers

TWELVE = range(501, 513)


def lines(header, row):
    return "\n".join([header, *(row.format(n=n) for n in TWELVE)])


def test_a_column_with_the_other_files_ids_is_the_join(tmp_path):
    for ours, theirs in (("Konto", "Customer ID"), ("user_id", "Who")):
        customers = lines(f"{ours},Email,opt_out", "K{n},p{n}@x.com,yes")
        orders = lines(f"Order,{theirs},Amount", "{n},K{n},5")
        assert figures(load(tmp_path, customers=customers, orders=orders), "users", "opted_out") == [12, 12]


def test_files_that_share_nobody_are_asked_about(tmp_path):
    files = {"customers": lines("Email,City", "p{n}@x.com,A"), "orders": lines("Order,Customer ID,Amount", "{n},{n},5")}
    assert "share nobody" in asked(load(tmp_path, **files))
    assert figures(load(tmp_path, recipe={"unrelated": True}, **files), "users") == [24]


def test_another_systems_numbers_are_not_the_shops_ids(tmp_path):
    contacts = "\n".join(["Record ID,Email", *(f"{n},p{1013 - n}@x.com" for n in TWELVE)])
    version = load(tmp_path, hubspot=contacts, orders=lines("Order,Customer ID,Email,Amount", "{n},{n},p{n}@x.com,5"))
    assert sorted(identity(version).select("user_id", "email").rows()) == [(str(n), f"p{n}@x.com") for n in TWELVE]


def test_the_e_mail_is_the_id_until_orders_come_with_the_shops_own(tmp_path):
    first = load(tmp_path, users=lines("Customer ID,Email,opt_out", "{n},p{n}@x.com,yes"))
    assert identity(first)["user_id"].str.contains("@").all()
    second = load(tmp_path, after=first, mode="keep", orders=lines("Order,Customer ID,Amount", "{n},{n},5"))
    assert figures(second, "users", "opted_out") == [12, 12]
    assert identity(second).select("key", "email").equals(identity(first).select("key", "email"))


def test_a_phone_is_identity_enough_and_joins_the_customer_who_has_it(tmp_path):
    orders = "Order,Email,Phone,Amount\n1,a@x.com,+12025550100,5\n2,,(202) 555-0100,5\n3,,+12025550101,5\n"
    assert sorted(identity(load(tmp_path, orders=orders))["user_id"]) == ["+12025550101", "a@x.com"]


def test_the_newest_row_gives_a_customers_details_in_any_order(tmp_path):
    header = "Order,Customer ID,Email,City,Date,Amount\n"
    old = "1,7,old@x.com,Leeds,2026-01-01,5\n"
    new = "2,7,new@x.com,York,2026-03-01,5\n"
    other = "3,8,b@x.com,Hull,2026-02-01,5\n"
    at_once = load(tmp_path, orders=header + new + other + old)
    in_turn = load(tmp_path, after=load(tmp_path, orders=header + new + other), mode="append", orders=header + old)
    for version in (at_once, in_turn):
        assert sorted(identity(version)["email"]) == ["b@x.com", "new@x.com"]
        assert sorted(pl.read_parquet(version / "users.parquet")["city"]) == ["Hull", "York"]


def test_any_column_of_any_table_can_be_given_its_role(tmp_path):
    files = {"tags": "Member,Tag\n1,golf\n2,tea\n", "people": "Member,Contact\n1,a@x.com\n2,b@x.com\n"}
    roles = [("user_id", "Member"), ("labels.label", "Tag")]
    version = load(tmp_path, recipe=parse_answers(roles, tables=[("tags.csv", "labels")]), **files)
    assert figures(version, "users", "with_email") == [2, 2]
    assert list(read_manifest(version)["tables"]) == ["users", "labels"]


def test_a_seed_or_an_audience_beside_the_tables_is_not_one_of_them(tmp_path):
    version = load(tmp_path, users="user_id,age\na,1\nb,2\n", audience="user_id,rank,score\na,1,0.5\nb,2,0.4\n")
    assert figures(version, "profile_columns", "left_out") == [["age"], ["audience.csv: not read"]]


def test_orders_without_products_build_and_expand(tmp_path):
    shop = buyers.Shop.draw(400)
    orders = shop.tables()["events"].select(customer_id="user_id", order_date="timestamp", total="value")
    built = buyers.build(tmp_path, {"orders": orders})
    assert figures(built.version, "revenue") == [round(shop.total().sum(), 2)]
    assert buyers.expand(built, buyers.top(shop.total())).report["forecast"]["outcome"] == "spend most"

import polars as pl
import pytest

from tests.pipeline import asked, figures, identity, load
from workers.core.manifest import read_manifest

HEADER = "Order,Customer ID,Email,Date,Product,Amount\n"
OTHER = "1002,,b@x.com,2026-03-02 09:00:15,mug,1\n"


def appended(tmp_path, *uploads, table="orders"):
    version = None
    for upload in uploads:
        version = load(tmp_path, after=version, mode="append", **{table: upload})
    return version


@pytest.mark.parametrize(
    "again",
    [
        "1001,,mended@x.com,2026-03-01 23:30:15,hat,5",
        "1001,7,a@x.com,2026-03-01 23:30:15,hat,5",
        "1001,,a@x.com,2026-03-01 23:30,hat,5",
        "1001,,a@x.com,2026-03-02 04:30:15,hat,5",
    ],
)
def test_an_order_is_the_same_order_by_its_id(tmp_path, again):
    version = appended(tmp_path, f"{HEADER}1001,,a@x.com,2026-03-01 23:30:15,hat,5\n{OTHER}", HEADER + again)
    assert figures(version, "users", "orders", "revenue") == [2, 2, 6]


def test_a_till_uses_its_numbers_again_on_the_next_day(tmp_path):
    days = [f"{HEADER}1,7,,2026-03-0{day},hat,5\n2,{day},,2026-03-0{day},hat,5\n" for day in (1, 2, 2)]
    assert figures(appended(tmp_path, *days), "orders", "revenue") == [4, 20]


def test_a_refund_that_comes_later_leaves_its_purchase_alone(tmp_path):
    refund = f"{HEADER}1001,7,,2026-03-01 15:00,hat,-2\n"
    assert figures(appended(tmp_path, f"{HEADER}1001,7,,2026-03-01 10:00,hat,5\n", refund, refund), "revenue") == [3]


def test_rows_with_no_order_are_known_again_without_their_seconds(tmp_path):
    rows = ("user_id,item_id,timestamp\na,i,2026-03-01 10:00" + seconds for seconds in (":15", ""))
    assert figures(appended(tmp_path, *rows, table="events"), "purchases") == [1]


def test_ids_for_known_e_mails_add_no_users(tmp_path):
    first = load(tmp_path, users="email,opt_out\na@x.com,yes\nb@x.com,no\n", events="email,item_id\na@x.com,i\n")
    second = load(tmp_path, after=first, mode="append", users="user_id,email\n7,a@x.com\n8,b@x.com\n")
    assert figures(second, "users", "opted_out") == [2, 1]
    assert identity(second)["key"].equals(identity(first)["key"])


def test_a_guest_and_an_account_become_one_when_the_account_gets_that_address(tmp_path):
    first = f"{HEADER}1001,7,,2026-03-01,hat,5\n1002,,a@x.com,2026-03-02,hat,5\n"
    version = appended(tmp_path, first, f"{HEADER}1003,7,a@x.com,2026-03-03,hat,5\n")
    assert figures(version, "users", "orders") == [1, 3]


def test_a_column_that_had_one_value_at_first_is_not_lost(tmp_path):
    uploads = [f"user_id,country,visits\n{rows}" for rows in ("a,FR,1\nb,FR,1\n", "c,FR,1\n", "d,US,2\n")]
    users = pl.read_parquet(appended(tmp_path, *uploads, table="users") / "users.parquet")
    assert sorted(users.select("country", "visits").rows()) == [("FR", 1)] * 3 + [("US", 2)]


def test_a_repeat_purchase_with_no_time_counts_and_the_same_file_twice_does_not(tmp_path):
    first = "user_id,item_id\na,i\nb,i\n"
    second = "user_id,item_id\na,i\nc,i\n"
    assert figures(appended(tmp_path, first, second, second, first, table="events"), "purchases") == [4]


def test_an_upload_that_drops_history_asks_and_a_rolling_window_is_then_saved(tmp_path):
    def window(first):
        return HEADER + "".join(f"{day},7,,2026-03-{day},hat,5\n" for day in range(first, first + 5))

    version = load(tmp_path, orders=window(10))
    assert "history from 2026-03-10" in asked(load(tmp_path, after=version, approved=False, orders=window(11)))
    version = load(tmp_path, after=version, orders=window(11))
    saved = read_manifest(version)["recipe"]
    [changes] = figures(load(tmp_path, after=version, recipe=saved, approved=False, orders=window(12)), "changes")
    assert changes == {"first": ["2026-03-11", "2026-03-12"], "last": ["2026-03-15", "2026-03-16"]}
    assert "history after" in asked(load(tmp_path, after=version, recipe=saved, approved=False, orders=window(10)))


CUSTOMERS = "user_id,email,city\n" + "\n".join(f"c{n},new{n}@x.com,City {n % 2}" for n in range(12))


def orders_of(who):
    return "Order,Customer ID,Email,City,Date,Total\n" + "\n".join(
        f"{n},{who(n)},Town,2020-01-15,50" for n in range(12)
    )


@pytest.mark.parametrize("mode", ["keep", "append"])
def test_older_orders_do_not_change_a_customer_file(tmp_path, mode):
    customers = load(tmp_path, users=CUSTOMERS)
    version = load(tmp_path, after=customers, mode=mode, orders=orders_of(lambda n: f"c{n},old{n}@x.com"))
    assert set(identity(version)["email"]) == {f"new{n}@x.com" for n in range(12)}
    assert set(pl.read_parquet(version / "users.parquet")["city"]) == {"City 0", "City 1"}


@pytest.mark.parametrize("mode", ["keep", "append"])
def test_orders_that_share_nobody_with_an_earlier_customer_file_are_asked_about(tmp_path, mode):
    customers = load(tmp_path, users=CUSTOMERS)
    version = load(tmp_path, after=customers, mode=mode, orders=orders_of(lambda n: f"{n + 100},"))
    assert "share nobody" in asked(version)


def test_a_column_that_turns_out_not_to_be_the_e_mail_takes_its_addresses_back(tmp_path):
    users = "user_id,Contact,city\n1,rep@shop.com,A\n2,rep2@shop.com,B\n"
    misread = load(tmp_path, users=users, recipe={"mapping": {"email": "Contact"}})
    assert identity(misread)["email"].count() == 2
    corrected = load(tmp_path, after=misread, users=users, recipe={"roles": {"users": {"contact": "ignore"}}})
    assert identity(corrected)["email"].count() == 0

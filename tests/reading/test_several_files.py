"""Files that share order numbers, dropped together or appended."""

import pytest

from tests.pipeline import asked, figures, load
from workers.core.manifest import read_manifest
from workers.reading.answers import parse_answers
from workers.universe.load import preview


def orders(numbers=range(10), who="u", clock=" 10:00", total="50.00", day=0, extra=("", "")):
    rows = [f"{1000 + n},{who}{n}@x.com,2026-03-{10 + n + day}{clock},{total}{extra[1]}" for n in numbers]
    return "\n".join([f"Order ID,Email,Date,Total{extra[0]}", *rows]) + "\n"


def with_status(status, **options):
    return orders(extra=(",Status", f",{status}"), **options)


def appended(tmp_path, *uploads):
    version = None
    for upload in uploads:
        version = load(tmp_path, after=version, mode="append", orders=upload)
    return version


@pytest.mark.parametrize(("north_clock", "south_clock"), [(" 10:00", " 12:00"), ("", "")])
def test_two_shops_may_share_numbers_and_days(tmp_path, north_clock, south_clock):
    north = orders(clock=north_clock)
    south = orders(who="v", clock=south_clock)
    assert figures(load(tmp_path, north=north, south=south), "orders", "revenue") == [20, 1000]
    assert figures(appended(tmp_path, north, south, south, north), "orders", "revenue") == [20, 1000]


@pytest.mark.parametrize("clock", [" 10:00", ""])
def test_a_corrected_address_is_no_other_shop(tmp_path, clock):
    first = orders(clock=clock)
    second = first.replace("u3@", "mended@")
    assert figures(load(tmp_path, orders_1=first, orders_2=second), "orders", "users") == [10, 10]
    assert figures(appended(tmp_path, first, second), "orders") == [10]


def test_a_files_name_may_say_what_its_rows_are(tmp_path):
    assert figures(load(tmp_path, orders=orders(), refunds=orders(range(3))), "orders", "revenue") == [10, 350]
    assert figures(load(tmp_path, orders=orders(), cancelled_orders=orders(range(3))), "revenue") == [350]
    assert "orders without refunds" in asked(load(tmp_path, orders_without_refunds=orders()))


def test_a_file_that_restates_orders_under_an_unknown_name_is_asked_about(tmp_path):
    files = {"orders": orders(), "palautukset": orders(range(3), day=2)}
    assert "may hold refunds" in asked(load(tmp_path, **files))
    values = [("Name of the file:orders", "nothing"), ("Name of the file:palautukset", "refund")]
    answers = parse_answers(roles=[("status", "Name of the file")], values=values)
    assert figures(load(tmp_path, recipe=answers, **files), "revenue") == [350]


def test_refunds_in_a_file_of_other_headers_are_kept(tmp_path):
    adjustments = "adjustment_id,transaction_id,email,action,created_at,amount\nA1,1000,u0@x.com,refund,2026-03-10,50"
    assert figures(load(tmp_path, adjustments=adjustments, transactions=orders()), "orders", "revenue") == [10, 450]


def test_of_two_downloads_that_end_alike_the_one_with_the_refund_is_the_later(tmp_path):
    for first, second in (("paid", "refunded"), ("refunded", "paid")):
        assert figures(load(tmp_path, a=with_status(first), b=with_status(second)), "orders", "revenue") == [10, 0]


def test_a_swapped_item_is_replaced_but_an_order_that_is_cut_in_two_is_whole(tmp_path):
    header = "Order,Email,SKU,Price\n"
    first = header + "1,a@x.com,hat,5\n2,a@x.com,hat,5\n"
    second = header + "2,a@x.com,mug,3\n"
    assert figures(load(tmp_path, orders_1=first, orders_2=second), "revenue") == [13]
    assert figures(load(tmp_path, orders_1=first, orders_2=second + "1,a@x.com,hat,5\n"), "revenue") == [8]


def test_files_of_lines_may_overlap_and_lines_with_no_order_are_noted(tmp_path):
    def lines(numbers):
        return "Order ID,SKU,Price\n" + "".join(f"{1000 + n},hat,50\n" for n in numbers)

    version = load(tmp_path, orders=orders(), order_items_1=lines(range(7)), order_items_2=lines(range(3, 12)))
    purchases, left_out = figures(version, "purchases", "left_out")
    assert purchases == 10
    assert "2 lines of order_items_1.csv and 1 more left out" in left_out[0]


@pytest.mark.parametrize("amount", ["-50.00", "-20.00"])
def test_a_refund_counts_once_whichever_upload_shows_it_first(tmp_path, amount):
    refunded = with_status("refunded", numbers=[0])
    row = with_status("refund", numbers=[0], day=5, total=amount)
    assert figures(appended(tmp_path, refunded, row, row), "refunds") == [50]
    assert figures(appended(tmp_path, with_status("paid", numbers=[0]), row, refunded), "refunds") == [50]


@pytest.mark.parametrize("header", ["ID", "Nº pedido", "Tilaus"])
def test_an_orders_number_is_found_under_any_header(tmp_path, header):
    first = orders().replace("Order ID", header)
    assert figures(appended(tmp_path, first, first.replace("u3@", "mended@")), "orders") == [10]


def test_currencies_are_compared_across_files_and_loads(tmp_path):
    dollars = orders(extra=(",Currency", ",USD"))
    assert "“jpy”" in asked(load(tmp_path, orders=dollars, japan="Invoice,Email,Amount,Currency\nJ1,j@x.com,5000,JPY"))
    assert "“¥”" in asked(load(tmp_path, recipe={"currency": "$"}, orders=orders(total="¥5000")))
    assert figures(load(tmp_path, recipe={"currency": "usd"}, orders=orders(total="$5")), "revenue") == [50]
    events = "user_id,item_id,value,currency\na,i,5,USD\na,j,5,USD\nb,i,500,JPY\n"
    assert "“jpy”" in asked(load(tmp_path, events=events))
    rate = parse_answers(values=[("currency:JPY", "0.01")])
    assert figures(load(tmp_path, recipe=rate, events=events), "revenue") == [15]


def test_a_sign_is_remembered_as_the_currency_of_later_loads(tmp_path):
    first = load(tmp_path, orders=orders(total="$5"))
    saved = read_manifest(first)["recipe"]
    assert "“¥”" in asked(load(tmp_path, after=first, mode="append", recipe=saved, orders=orders(total="¥5000")))


def test_customers_with_what_they_have_spent_are_not_taken_for_orders(tmp_path):
    clients = "Email,Created,Spend\n" + "".join(f"u{n}@x.com,2025-01-{13 + n},50.00\n" for n in range(10))
    assert "may be customers" in asked(load(tmp_path, orders=orders(), clients=clients))
    answer = parse_answers(tables=[("clients.csv", "users")])
    assert figures(load(tmp_path, recipe=answer, orders=orders(), clients=clients), "revenue") == [500]


def test_an_answer_about_one_file_is_not_about_another_of_a_like_name(tmp_path):
    answer = parse_answers(tables=[("orders_export.csv", "ignore")])
    other = "Invoice,Customer Email,Amount\nJ1,u1@x.com,7\n"
    assert figures(load(tmp_path, recipe=answer, orders=orders(), orders_export=other), "revenue") == [500]
    assert figures(load(tmp_path, recipe=answer, orders=orders()), "revenue") == [500]


def test_the_pages_totals_follow_an_answer_about_a_files_name(tmp_path):
    waiting = load(tmp_path, orders=orders(), late_refunds=orders(range(3), day=2))
    answer = parse_answers(values=[("Name of the file:late_refunds", "refund")])
    assert preview(waiting / "samples", answer)["receipt"]["revenue"] == 350

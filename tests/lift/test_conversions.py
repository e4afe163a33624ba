"""Files of who converted. Of 200 users who were exported 80 did, and of 100 who were held back 20."""

import tempfile
from datetime import date
from pathlib import Path
from unittest import mock

import polars as pl
import pytest

from tests import pipeline
from tests.exports.test_formats import sha
from workers.core.errors import BadInput
from workers.lift.measure import measure
from workers.lift.stages import MeasureInput
from workers.reading import cells
from workers.reading.answers import parse_answers
from workers.reading.question import in_words
from workers.reading.recipe import Recipe

BUYERS = [*range(80), *range(200, 220)]
OTHERS = [*range(100, 130), *range(250, 300)]


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("conversions")
    users = "".join(f"{n + 1000},p{n}@x.com,+1202555{n:04}\n" for n in range(300))
    version = pipeline.load(folder, users=f"user_id,email,phone\n{users}")
    members = pipeline.identity(version).select("key", control=pl.col("user_id").cast(int) >= 1200)
    members.write_parquet(folder / "members.parquet")

    def run(header, *groups, name="sales.csv", **recipe):
        """Each group is some users' numbers, and the row that each has."""
        out = Path(tempfile.mkdtemp(dir=folder))
        rows = [
            row.format(n=n, id=n + 1000, email=f"p{n}@x.com", hash=sha(f"p{n}@x.com"), day=13 + n % 15)
            for numbers, row in groups
            for n in numbers
        ]
        (out / name).write_text("\n".join([header, *rows]).strip())
        given = MeasureInput(
            cohorts=((folder, date(2027, 5, 1)),),
            identity=version / "identity",
            version=version,
            file=out / name,
            recipe=Recipe.parse(recipe),
            event="",
            start=date(2027, 5, 1),
            end=date(2027, 5, 31),
            cost=None,
            asked_on=date(2027, 6, 10),
            loaded_on=date(2027, 1, 1),
        )
        return measure(out, given)

    return run


def counts(result):
    assert "question" not in result, in_words(result["question"])
    return [result[side]["converted"] for side in ("treated", "control")]


@pytest.mark.parametrize("header", ["Paid at", "event_time", "Order date", "Päivä"])
@pytest.mark.parametrize(
    ("inside", "before"), [("2027-05-{day} 10:00", "2027-04-{day} 10:00"), ("{day}/05/2027", "01/04/2027")]
)
def test_the_window_holds_however_the_date_is_headed_or_written(measured, header, inside, before):
    result = measured(f"Email,{header}", (BUYERS, "{email}," + inside), (OTHERS, "{email}," + before))
    assert (counts(result), result["lift"]) == ([80, 20], 1)
    assert result["receipt"]["left_out"] == {"outside_window": 80}


def test_dates_that_read_two_ways_are_asked_about(measured):
    file = ("Email,Date", (BUYERS, "{email},01/05/2027"), (OTHERS, "{email},05/01/2027"))
    assert measured(*file)["question"]["doubts"][0]["about"] == "dates"
    assert counts(measured(*file, dates="day-first")) == [80, 20]


@pytest.mark.parametrize(
    ("header", "bought", "others"),
    [
        ("Email,Status,Total", "{email},paid,25.00", ["{email},voided,25.00"]),
        ("Email,Status,Total", "{email},paid,25.00", ["{email},refunded,25.00"]),
        ("Email,Status", "{email},paid", ["{email},refunded"]),
        ("Email,Amount", "{email},25.00", ["{email},-25.00"]),
        ("Email,Amount", "{email},25.00", ["{email},0"]),
        ("Email,Revenue", "{email},25.00", ["{email},"]),
        ("Email,Order ID", "{email},A{n}", ["{email},"]),
        ("Email,Converted", "{email},yes", ["{email},no"]),
        ("Email,Purchased", "{email},TRUE", ["{email},"]),
        ("user_id,conversion", "{id},1", ["{id},0"]),
        ("Email,Event,Value", "{email},purchase,25", ["{email},add_to_cart,25"]),
        ("Email,Event", "{email},conversion", ["{email},page_view"]),
        (
            "Order ID,Email,Date,Total",
            "A{n},{email},2027-05-13,25.00",
            ["B{n},{email},2027-05-13,30.00", "B{n},{email},2027-06-02,-30.00"],
        ),
    ],
)
def test_refunds_voided_orders_and_rows_marked_no_are_no_conversions(measured, header, bought, others):
    result = measured(header, (BUYERS, bought), *((OTHERS, row) for row in others))
    assert counts(result) == [80, 20]
    assert result["extra_revenue"] == (pytest.approx(40 * 25) if "25" in bought else None)


def test_the_refund_of_an_earlier_order_takes_nothing_from_a_later_one(measured):
    rows = ["A{n},{email},2027-04-13,90.00", "B{n},{email},2027-05-14,25.00", "A{n},{email},2027-05-20,-90.00"]
    result = measured("Order ID,Email,Date,Total", *((BUYERS, row) for row in rows))
    assert (counts(result), result["extra_revenue"]) == ([80, 20], pytest.approx(1000))


@pytest.mark.parametrize("joined", ["Customer since", "Signup date", "Account created", "Registered at"])
def test_a_sign_up_date_and_a_lifetime_total_are_not_the_orders(measured, joined):
    header = f"Email,{joined},Paid at,Lifetime value"
    result = measured(
        header, (BUYERS, "{email},2020-01-13,2027-05-13,900"), (OTHERS, "{email},2027-05-13,2027-06-03,9")
    )
    assert (counts(result), result["extra_revenue"]) == ([80, 20], None)


@pytest.mark.parametrize(
    ("header", "bought", "other", "asked", "answer"),
    [
        (
            "Email,Created,Last order",
            "2020-01-13,2027-05-13",
            "2027-05-13,2027-06-03",
            "Created",
            [("time", "Last order")],
        ),
        ("Email,Signup date", "2027-05-13", "2027-04-13", "Signup date", [("time", "Signup date")]),
    ],
)
def test_a_date_that_may_be_the_sign_ups_is_asked_about(measured, header, bought, other, asked, answer):
    file = (header, (BUYERS, "{email}," + bought), (OTHERS, "{email}," + other))
    assert asked in in_words(measured(*file)["question"])
    assert counts(measured(*file, **parse_answers(answer))) == [80, 20]


def test_a_yes_or_no_under_an_unknown_header_is_asked_about(measured):
    file = ("Email,Gekauft", (BUYERS, "{email},ja"), (OTHERS, "{email},nein"))
    assert "Gekauft" in in_words(measured(*file)["question"])
    answers = parse_answers([("status", "Gekauft")], values=[("Gekauft:ja", "paid"), ("Gekauft:nein", "ignore")])
    assert counts(measured(*file, **answers)) == [80, 20]


def test_amounts_in_another_currency_are_asked_about(measured):
    assert "“usd”" in in_words(
        measured("Email,Total,Currency", (BUYERS, "{email},9.50,USD"), currency="eur")["question"]
    )


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", "{email}"),
        ("", "P {n} <{email}>"),
        ("Email,First name,Accepts Marketing", "{email},Sam,no"),
        ("email,date", "{hash},2027-05-13"),
        ("Phone,Date", "(202) 555-{n:04},2027-05-13"),
        ("Kunde,user_id,Date", "K{n},{id},2027-05-13"),
        ("Customer ID,Email,Date", "12{day},{email},2027-05-13"),
    ],
)
def test_people_are_named_as_on_any_list(measured, header, row):
    assert counts(measured(header, (BUYERS, row))) == [80, 20]


def test_a_file_of_strangers_is_refused(measured):
    with pytest.raises(BadInput, match="None of the 100 rows"):
        measured("Email,Date", (BUYERS, "x{email},2027-05-13"))


def test_a_shopify_export_is_read_by_its_layout(measured):
    header = (
        "Name,Email,Financial Status,Paid at,Fulfillment Status,Accepts Marketing,Currency,Subtotal,Shipping,Taxes,"
        "Total,Created at,Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku,Refunded Amount"
    )
    row = "#{{n}},{{email}},{},,unfulfilled,no,GBP,20.00,5.00,0.00,25.00,2027-05-{{day}} 10:00:00 +0100,2,Mug,10,M,0"
    result = measured(header, (BUYERS, row.format("paid")), (OTHERS, row.format("voided")), name="orders_export.csv")
    assert (counts(result), result["extra_revenue"]) == ([80, 20], pytest.approx(800))
    assert [result["receipt"][name] for name in ("orders", "unpaid", "revenue", "currency")] == [100, 80, 2000, "GBP"]
    assert result["curve"][-1] == {"day": "2027-05-31", "treated": 0.4, "control": 0.2}


@pytest.mark.parametrize(
    ("header", "bought", "other", "answers"),
    [
        ("Total Spent,Total Orders", "25.00,{day}", "0.00,0", {"roles": [("status", "Total Orders")]}),
        ("Total Spent", "25.00", "0.00", {"roles": [("amount", "Total Spent")]}),
        ("Purchase count", "{day}", "0", {"roles": [("status", "Purchase count")]}),
        ("Signed up,Purchased", "no,yes", "yes,no", {"roles": [("status", "Purchased")]}),
        ("Made first purchase", "yes", "no", {"values": [("yes", "paid"), ("no", "ignore")]}),
        ("Gekauft", "x", "", {"values": [("x", "paid"), ("", "ignore")]}),
        ("Conversion Name", "Offline sale", "Letter", {"values": [("offline_sale", "paid"), ("letter", "ignore")]}),
    ],
)
def test_a_list_of_everyone_is_asked_about_the_column_that_tells_who_converted(
    measured, header, bought, other, answers
):
    file = (f"Email,{header}", (BUYERS, "{email}," + bought), (OTHERS, "{email}," + other))
    assert header.split(",")[-1] in in_words(measured(*file)["question"])

    roles = answers.get("roles", [("status", header)])
    unused = [("ignore", name) for name in header.split(",")[:-1]]
    values = [(f"{header}:{value}", meaning) for value, meaning in answers.get("values", [])]
    assert counts(measured(*file, **parse_answers([*roles, *unused], values=values))) == [80, 20]


def test_a_no_beside_an_orders_number_does_not_undo_the_order(measured):
    file = ("Order ID,Email,Total,Redeemed", (BUYERS, "A{n},{email},25.00,no"))
    assert "Redeemed" in in_words(measured(*file)["question"])
    assert counts(measured(*file, **parse_answers([("ignore", "Redeemed")]))) == [80, 20]


def test_a_cancelled_registration_is_no_conversion(measured):
    result = measured("Email,Registration status", (BUYERS, "{email},Confirmed"), (OTHERS, "{email},Cancelled"))
    assert counts(result) == [80, 20]


@pytest.mark.parametrize(
    ("header", "day"),
    [
        ("Date", "2027-04-{day} 10:00:00 America/New_York"),
        ("Date", "{day} Apr"),
        ("Achat le", "{day} avril 2027"),
        ("Month", "2027-04"),
        ("Last login", "2027-04-{day}"),
        ("Kunde seit", "2027-04-{day}"),
    ],
)
def test_a_date_that_cannot_be_read_or_is_of_the_account_is_asked_about(measured, header, day):
    file = (f"Email,{header}", (BUYERS, "{email}," + day))
    assert header in in_words(measured(*file)["question"])
    assert counts(measured(*file, **parse_answers([("ignore", header)]))) == [80, 20]


def test_an_upload_for_an_ad_platform_has_its_times_and_values_read(measured):
    header = "Email,Conversion Name,Conversion Time,Conversion Value,Conversion Currency"
    result = measured(header, (BUYERS, "{hash},Sale,1810200000,25,USD"), (OTHERS, "{hash},Sale,1807000000,25,USD"))
    assert (counts(result), result["extra_revenue"]) == ([80, 20], pytest.approx(1000))


@pytest.mark.parametrize("email", ["", sha("stranger@x.com")])
def test_a_hashed_phone_names_someone_whose_hashed_email_does_not(measured, email):
    by_phone = [([n], f"{email},{sha(f'1202555{n:04}')},2027-05-13") for n in BUYERS[1::2]]
    assert counts(measured("email,phone,Date", (BUYERS[::2], "{hash},,2027-05-13"), *by_phone)) == [80, 20]


def test_a_saved_column_of_events_holds_under_any_file_name(measured):
    saved = {"roles": {"events": {"step": "event"}}, "meanings": {"step": {"a": "purchase", "b": "ignore"}}}
    assert counts(measured("Email,Step", (BUYERS, "{email},a"), (OTHERS, "{email},b"), **saved)) == [80, 20]


def test_a_file_is_parsed_once(measured):
    with mock.patch.object(cells, "_read_text", wraps=cells._read_text) as parse:
        result = measured("Email,Date", (BUYERS, "{email},2027-05-13"))
    assert counts(result) == [80, 20]
    assert parse.call_count == 1

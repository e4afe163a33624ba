"""A column that may change a figure is read or asked about, and one that cannot raises no question."""

from dataclasses import asdict

import pytest

from tests.pipeline import asked, figures, load
from workers.reading.answers import parse_answers
from workers.reading.recipe import Recipe

ORDERS = "Order,Email,Date,Total"


def table(header, row, count=12):
    return "\n".join([header, *map(row, range(count))]) + "\n"


def orders(header, *cells):
    """Twelve orders of 50, with these further cells in turn."""
    return table(f"{ORDERS},{header}", lambda n: f"{100 + n},u{n}@x.com,2026-03-13,50.00,{cells[n % len(cells)]}")


def contacts(header, *cells):
    return table(f"Email,{header}", lambda n: f"u{n}@x.com,{cells[n % len(cells)]}")


def ledger(n):
    rows = ["Sale,30,6,36,", "Sale Line,10,2,12,a", "Sale Line,20,4,24,b", "Payment,,,,"]
    return f"{n // 4},C{n // 4},{rows[n % 4]}"


# Each with its orders and revenue.
READ = {
    "returns under any header": (orders("Sale/Return", "Sale", "Sale", "Return"), [8, 200]),
    "deals that were lost": (orders("Stage", "Won", "Lost"), [6, 300]),
    "a failed payment of goods that went out": (
        orders("Payment status,Fulfillment status", "Paid,Fulfilled", "Failed,Fulfilled"),
        [6, 300],
    ),
    "a flag for any refund, beside its amount": (orders("Refunded?,Partial Refund", "0,0", "1,6", "1,0"), [12, 376]),
    "shipping that is called a rate": (orders("Shipping rate", "5.00"), [12, 540]),
    "shipping with and without tax": (orders("Shipping Cost (inc tax),Shipping Cost (ex tax)", "5,5"), [12, 540]),
    "an amount that follows from the others": (orders("Tax,Fees,Net amount", "10.00,1.50,48.50"), [12, 480]),
    "a count of items": (orders("Total Quantity", "2", "3"), [12, 600]),
    "words that describe a sale": (orders("Store,Payment method,State", "North,Credit,CA", "South,Cash,NY"), [12, 600]),
    "a log's failed purchases": (
        table(
            "Email,Event Type,Amount,Status",
            lambda n: f"u{n}@x.com," + ["view,5,200", "purchase,5,ok", "purchase,5,failed"][n % 3],
        ),
        [4, 20],
    ),
    "a refund on the day of its order": (
        f"{ORDERS}\n1,a@x.com,2026-03-13 10:00,50\n1,a@x.com,2026-03-13 15:00,-10\n1,a@x.com,2026-03-13 16:00,-20",
        [1, 20],
    ),
    "a refund's total on the first of its lines": (
        "Order,Email,Date,Product,Qty,Price,Order Total\n"
        "1,a@x.com,2026-03-13 10:00,hat,1,10,14\n1,a@x.com,2026-03-13 10:00,mug,1,4,\n"
        "1,a@x.com,2026-03-13 15:00,hat,-1,10,-14\n1,a@x.com,2026-03-13 15:00,mug,-1,4,",
        [1, 0],
    ),
}
# Each with what the question names, the answer, and then the revenue.
DOUBTED = {
    "an unknown status beside English headers": (
        orders("Tila", "maksettu", "peruttu"),
        '--map status="Tila"',
        {"roles": [("status", "Tila")], "values": [("Tila:maksettu", "paid"), ("Tila:peruttu", "cancelled")]},
        300,
    ),
    "a state that is no part of an address": (
        orders("State", "maksettu", "peruttu"),
        '--map status="State"',
        {"roles": [("ignore", "State")]},
        600,
    ),
    "an unknown flag": (
        orders("Peruttu", "0", "1"),
        '--map status="Peruttu"',
        {"roles": [("status", "Peruttu")], "values": [("Peruttu:0", "paid"), ("Peruttu:1", "cancelled")]},
        300,
    ),
    "a status that mentions a refund": (
        orders("Attendee Status", "Attending", "Not Attending (Refunded)"),
        "“Attendee Status”",
        {"values": [("Attendee Status:Attending", "paid"), ("Attendee Status:Not Attending (Refunded)", "refunded")]},
        300,
    ),
    "words that go with the sign": (
        table(
            "Order,Email,Status,Laji,Amount",
            lambda n: f"{n},a@x.com,paid," + ["myynti,9", "myynti,9", "nosto,-5"][n % 3],
        ),
        "goes with the kind",
        {"roles": [("status", "Laji")], "values": [("Laji:myynti", "paid"), ("Laji:nosto", "ignore")]},
        72,
    ),
    "sales beside their own lines": (
        table("Receipt,Customer Code,Line Type,Subtotal,Tax,Total,SKU", ledger),
        "“Line Type”",
        {"values": [("Line Type:Sale", "ignore"), ("Line Type:Payment", "ignore"), ("Line Type:Sale Line", "paid")]},
        90,
    ),
    "a total that the subtotal does not explain": (
        table("Order,Email,Subtotal,Grand Total (Base)", lambda n: f"{n},a@x.com,50.00,45.00"),
        '--map total="Grand Total (Base)"',
        {"roles": [("total", "Grand Total (Base)")]},
        540,
    ),
    "shipping under an unknown header": (
        orders("Toimitus", "4.50"),
        '--map shipping="Toimitus"',
        {"roles": [("shipping", "Toimitus")]},
        546,
    ),
    "whole cents": (
        table("order,email,amount,currency", lambda n: f"ch_{n},a@x.com,1250,usd"),
        "may be cents",
        {"values": [("amount:1", "0.01")]},
        150,
    ),
    "revenue inside JSON": (
        'user_id,event_type,properties\n7,view,{}\n7,purchase,"{""$revenue"": 9.5}"',
        "“$revenue (in properties)”",
        {"roles": [("amount", "$revenue (in properties)")]},
        9.5,
    ),
}


@pytest.mark.parametrize("trap", READ)
def test_a_column_that_changes_the_revenue_is_read(tmp_path, trap):
    export, expected = READ[trap]
    assert figures(load(tmp_path, download=export), "orders", "revenue") == expected


@pytest.mark.parametrize("doubt", DOUBTED)
def test_a_column_that_may_change_the_revenue_is_asked_about(tmp_path, doubt):
    export, named, answers, revenue = DOUBTED[doubt]
    assert named in asked(load(tmp_path, download=export))
    recipe = Recipe().with_answers(parse_answers(**answers))
    assert figures(load(tmp_path, recipe=asdict(recipe), download=export), "revenue") == [revenue]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Uutiskirje", ["kyllä", "ei"]),
        ("Hírlevél", ["1", "0"]),
        ("Reklam", ["Y", "N", "Y", "N", "?", "Y"]),
        ("Newsletter", ["yes", "no", "yes", "no", "pending", "yes"]),
    ],
)
def test_an_unknown_yes_or_no_beside_contact_details_may_be_a_refusal(tmp_path, header, cells):
    for files in ({"contacts": contacts(header, *cells)}, {"orders": orders(header, *cells)}):
        assert f'--consent "{header}=consent"' in asked(load(tmp_path, **files))
        assert figures(load(tmp_path, recipe=parse_answers(consent=[(header, "consent")]), **files), "opted_out") == [6]


def test_to_call_a_column_consent_does_not_explain_its_words(tmp_path):
    users = contacts("Mailing list", "On", "Removed")
    assert "“removed”" in asked(
        load(tmp_path, recipe=parse_answers(consent=[("Mailing list", "consent")]), users=users)
    )


def test_flags_that_are_understood_or_in_a_documented_table_raise_no_question(tmp_path):
    assert figures(load(tmp_path, contacts=contacts("VIP,Gender", "yes,f", "no,x")), "opted_out") == [0]
    assert figures(load(tmp_path, users=contacts("smoker", "yes", "no")), "opted_out") == [0]


def test_a_date_among_the_answers_does_not_silence_them(tmp_path):
    assert figures(load(tmp_path, users=contacts("marketing_consent", "yes", "no", "2026-01-05")), "opted_out") == [4]


def test_a_fuller_column_of_the_same_addresses_fills_the_gaps(tmp_path):
    def export(prefix):
        def row(n):
            buyer = f"{prefix}{n}@x.com" if n % 2 else ""
            return f"{n},u{n}@x.com,{buyer},5"

        return table("Order,Purchase Email,Buyer Email,Total", row)

    assert figures(load(tmp_path, orders=export("u")), "users") == [12]
    assert "“Purchase Email”" in asked(load(tmp_path, orders=export("v")))


@pytest.mark.parametrize("nobody", ["WALKIN", "Laufkunde"])
def test_a_tills_word_for_nobody_is_no_customer(tmp_path, nobody):
    export = table("Receipt,Customer Code,Total", lambda n: f"{n},{nobody if n >= 12 else f'C{n}'},5", count=20)
    assert figures(load(tmp_path, orders=export), "users") == [12]


def test_contacts_are_joined_by_their_own_id_and_not_their_companys(tmp_path):
    people = table("Id,AccountId,Email", lambda n: f"P{n},A{n % 5},u{n}@x.com")
    deals = table("Order,AccountId,ContactId,Amount", lambda n: f"{n},A{n % 5},P{n},5")
    assert figures(load(tmp_path, contacts=people, orders=deals), "users", "with_email") == [12, 12]
    people = table("AccountId,Email", lambda n: f"A{n % 5},u{n}@x.com")
    assert "one id for several" in asked(load(tmp_path, contacts=people, orders=deals))

import pytest

from tests.pipeline import asked, figures, load
from workers.reading.answers import parse_answers

SHOPIFY = (
    "Name,Email,Financial Status,Fulfillment Status,Subtotal,Shipping,Taxes,Total,Discount Amount,Created at,"
    "Lineitem quantity,Lineitem name,Lineitem price,Refunded Amount,Lineitem discount,Cancelled at\n"
)
STRIPE = "id,Created (UTC),Amount,Amount Refunded,Currency,Converted Amount,Converted Currency,Status,Customer Email\n"
DAY = "2026-03-13"
# Each with its orders and revenue.
PAID = {
    "a discount that the order and its line both give": (
        SHOPIFY + f"#1,a@x.com,paid,fulfilled,50,5,10,65,10,{DAY},1,Hat,40,0,10,\n#1,,,,,,,,,{DAY},2,Mug,10,,0,",
        [1, 50],
    ),
    "prices that include tax": (SHOPIFY + f"#1,a@x.com,paid,fulfilled,60,5,10,65,0,{DAY},1,Hat,60,0,0,", [1, 50]),
    "a partial refund, with its tax": (
        SHOPIFY + f"#1,a@x.com,partially_refunded,fulfilled,50,0,10,60,0,{DAY},5,Hat,10,12,0,",
        [1, 40],
    ),
    "cash on delivery counts once it has shipped": (
        SHOPIFY
        + f"#1,a@x.com,pending,fulfilled,50,0,0,50,0,{DAY},1,Hat,50,0,0,\n"
        + f"#2,a@x.com,pending,unfulfilled,9,0,0,9,0,{DAY},1,Pen,9,0,0,",
        [1, 50],
    ),
    "a paid order that was cancelled": (SHOPIFY + f"#1,a@x.com,paid,,50,0,0,50,0,{DAY},1,Hat,50,0,0,{DAY}", [1, 0]),
    "a refund in another currency": (
        STRIPE + f"ch_1,{DAY},400,100,mxn,20,usd,Paid,a@x.com\nch_2,{DAY},5,0,usd,5,usd,Failed,a@x.com",
        [1, 15],
    ),
    "a refund that Square links by its payment": (
        "Date,Item,Gross Sales,Net Sales,Transaction ID,Payment ID,Event Type,Customer ID\n"
        f"{DAY},Tea,$10.00,$9.00,T1,P1,Payment,C1\n{DAY},Tea,-$4.00,-$4.00,T2,P1,Refund,",
        [1, 5],
    ),
    "a refund with a status and a row of its own": (
        f"Order,Email,Date,Status,Amount\n10,a@x.com,{DAY},Refunded,50\n10-R,a@x.com,{DAY},Complete,-50\n"
        f"11,a@x.com,{DAY},Complete,50",
        [2, 50],
    ),
    "an order's amount on each of its lines": (
        "Order,Email,Product,Amount\n" + "".join(f"{n},a@x.com,hat,{n}0\n{n},a@x.com,mug,{n}0\n" for n in (1, 2, 3)),
        [3, 60],
    ),
    "a discount as a rate": (
        "Order,Email,Product,Price,Qty,Discount\n1,a@x.com,hat,10,2,0.25\n2,a@x.com,mug,4,1,0",
        [2, 19],
    ),
    "a coupon as a line of an order with a total": (
        "Order,Email,Product,Price,Order Total\n1,a@x.com,hat,10,8\n1,a@x.com,coupon,-2,8",
        [1, 8],
    ),
    "a flag for returned lines": (
        "Order,Email,Product,Price,Returned\n1,a@x.com,hat,10,no\n1,a@x.com,mug,4,yes",
        [1, 10],
    ),
    "views with prices": (
        f"event_time,event_type,product_id,price,user_id\n{DAY},view,1,9,7\n{DAY},cart,1,9,7\n{DAY},purchase,1,9,7",
        [1, 9],
    ),
    "GA4, with a purchase's revenue on each item": (
        "event_name,user_id,user_pseudo_id,ecommerce.transaction_id,ecommerce.purchase_revenue,items.item_id\n"
        "page_view,,p1,,,\npurchase,7,p1,T1,30,hat\npurchase,7,p1,T1,30,mug",
        [1, 30],
    ),
    "Segment's tracks": (
        "anonymous_id,user_id,event,order_id,total,revenue,shipping\n"
        "p1,,product_viewed,,,,\np1,7,order_completed,1,35,30,5",
        [1, 30],
    ),
    "WooCommerce's figures on every line": (
        "Order Number,Order Status,Email (Billing),Item Name,Quantity,Item Cost,Order Shipping Amount,"
        "Order Total Amount,Order Total Tax Amount\n"
        "1,Processing,a@x.com,Hat,1,10,5,29,4\n1,Processing,a@x.com,Mug,2,5,5,29,4",
        [1, 20],
    ),
}
# Each with what the question names, the answer, and then the revenue.
DOUBTED = {
    "an unknown status": (
        "Order,Email,Status,Amount\n1,a@x.com,maksettu,5\n2,a@x.com,peruttu,7",
        "“maksettu”",
        {"values": [("Status:Maksettu", "paid"), ("status:peruttu", "cancelled")]},
        5,
    ),
    "an order with no status": (
        "Order,Email,Status,Amount\n1,a@x.com,paid,5\n2,a@x.com,,7",
        "a blank",
        {"values": [("Status:", "paid")]},
        12,
    ),
    "a total that does not add up": (
        "Order,Email,Product,Price,Total\n1,a@x.com,hat,10,8\n2,a@x.com,mug,4,3",
        "“Total”",
        {"roles": [("total", "Total")]},
        11,
    ),
    "an amount with no role": (
        "Order,Email,Product,Summa\n1,a@x.com,hat,9.50",
        "“Summa”",
        {"roles": [("amount", "Summa")]},
        9.5,
    ),
    "two currencies": (
        "Order,Email,Amount,Currency\n1,a@x.com,10,USD\n2,a@x.com,10,USD\n3,a@x.com,10,EUR",
        "“eur”",
        {"values": [("Currency:EUR", "1.2")]},
        32,
    ),
    "two currency signs": (
        "Order,Email,Amount\n1,a@x.com,$10\n2,a@x.com,$10\n3,a@x.com,€10",
        "“€”",
        {"values": [("Amount:€", "ignore")]},
        20,
    ),
    "a partial refund of no known amount": (
        "Order,Email,Status,Amount\n1,a@x.com,Partially refunded,5",
        "partially_refunded",
        {"values": [("Status:Partially refunded", "paid")]},
        5,
    ),
    "a price that is the line's total": (
        "Order,Email,Product,Qty,Price\n" + "".join(f"{n},a@x.com,hat,{n},{10 * n}\n" for n in (1, 2, 3)),
        "grows with the quantity",
        {"roles": [("amount", "Price")]},
        60,
    ),
    "events by number": (
        "user_id,item_id,behavior_type,price\n7,1,1,9\n7,1,4,9",
        "“behavior_type”",
        {"values": [("behavior_type:1", "view"), ("behavior_type:4", "purchase")]},
        9,
    ),
}


@pytest.mark.parametrize("trap", PAID)
def test_revenue_is_what_was_paid(tmp_path, trap):
    export, expected = PAID[trap]
    assert figures(load(tmp_path, download=export), "orders", "revenue", "users") == [*expected, 1]


@pytest.mark.parametrize("doubt", DOUBTED)
def test_a_doubt_is_asked_and_its_answer_settles_it(tmp_path, doubt):
    export, named, answers, revenue = DOUBTED[doubt]
    assert named in asked(load(tmp_path, download=export))
    assert figures(load(tmp_path, recipe=parse_answers(**answers), download=export), "revenue") == [revenue]


def test_an_orders_lines_may_be_in_a_file_of_their_own(tmp_path):
    files = {
        "orders": f"orderID,customerID,orderDate\n1,A,{DAY}\n2,B,{DAY}",
        "order_details": "orderID,productID,unitPrice,quantity\n1,7,10,2\n1,8,1,1\n2,7,10,1",
        "products": "productID,productName\n7,Hat\n8,Pen",
    }
    assert figures(load(tmp_path, **files), "users", "purchases", "revenue") == [2, 3, 31]


def test_the_same_sales_from_two_systems_are_not_added_up(tmp_path):
    shop = f"Order,Email,Date,Product,Price\n1,a@x.com,{DAY},hat,20\n"
    payments = STRIPE + f"ch_1,{DAY},20,0,usd,20,usd,Paid,a@x.com"
    assert "may be the same sales" in asked(load(tmp_path, shop=shop, stripe=payments))
    answer = parse_answers(tables=[("stripe.csv", "ignore")])
    assert figures(load(tmp_path, recipe=answer, shop=shop, stripe=payments), "revenue") == [20]
    log = "user_id,item_id,event,value\na@x.com,hat,purchase,20\n"
    assert "may repeat the purchases" in asked(load(tmp_path, shop=shop, events=log))


def test_a_later_download_replaces_an_order_that_was_refunded_in_between(tmp_path):
    header = "Order,Email,Date,Status,Product,Price\n"
    first = header + f"1,a@x.com,{DAY},paid,hat,5\n1,a@x.com,{DAY},paid,mug,2\n"
    second = header + f"1,a@x.com,{DAY},refunded,hat,5\n2,a@x.com,2026-03-20,paid,pen,1\n"
    assert figures(load(tmp_path, **{"orders (2)": first, "orders (1)": second}), "orders", "revenue") == [2, 1]

"""One made-up shop, written as an export in a layout that is drawn at random, with its true figures."""

import csv
import random
from dataclasses import dataclass
from datetime import datetime, timedelta

CUSTOMERS = 30
ORDERS = 70
PRICES = {"Hat": 12.5, "Mug": 7.9, "Lamp": 48.0, "Scarf": 21.35, "Pen": 3.15}
# The last of each is one that no list knows.
HEADERS = {
    "order": ["Order Number", "order_id", "InvoiceNo", "Bestellnummer", "Tilaus"],
    "email": ["Email", "billing_email", "Customer E-mail", "Correo", "Sposti"],
    "customer": ["Customer ID", "user_id", "ClientNo", "Kundennummer", "Asiakas"],
    "time": ["Order Date", "created_at", "Purchase Time", "Datum", "Paiva"],
    "title": ["Product", "item_name", "Description", "Artikel", "Tuote"],
    "quantity": ["Quantity", "qty", "Units", "Menge", "Maara"],
    "price": ["Unit Price", "price", "Item Cost", "Preis", "Hinta"],
    "amount": ["Line Total", "amount", "Net Sales", "Betrag", "Rivisumma"],
    "total": ["Order Total", "grand_total", "Total", "Gesamtbetrag", "Yhteensa"],
    "discount": ["Discount Amount", "order_discount", "Discount", "Rabatt", "Alennus"],
    "tax": ["Tax", "tax_amount", "VAT", "MwSt", "Vero"],
    "shipping": ["Shipping", "shipping_cost", "Postage", "Versand", "Toimitus"],
    "refunded": ["Refunded Amount", "refund_total", "Amount Refunded", "Erstattung", "Palautus"],
    "status": ["Status", "payment_status", "Order State", "Bestellstatus", "Tila"],
}
STATUSES = [
    {"paid": "Paid", "unpaid": "Pending", "cancelled": "Voided", "refunded": "Refunded"},
    {"paid": "wc-completed", "unpaid": "wc-on-hold", "cancelled": "wc-failed", "refunded": "wc-refunded"},
    {"paid": "DELIVERED", "unpaid": "AWAITING PAYMENT", "cancelled": "CANCELED", "refunded": "RETURNED"},
    {"paid": "Abgeschlossen", "unpaid": "Zahlung ausstehend", "cancelled": "Storniert", "refunded": "Rückerstattet"},
    {"paid": "maksettu", "unpaid": "odottaa", "cancelled": "peruttu", "refunded": "hyvitetty"},
]
# A header, and what it holds for someone who refused and for someone who did not.
CONSENTS = [
    ("Accepts Marketing", "no", "yes"),
    ("unsubscribed", "TRUE", "FALSE"),
    ("Email Status", "unsubscribed", "subscribed"),
    ("Opted out at", "2026-02-01 10:00", ""),
    ("Newsletter", "0", "1"),
]
TIMES = ["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M", "%Y-%m-%dT%H:%M:%SZ"]


@dataclass
class Order:
    number: int
    customer: int
    time: datetime
    lines: dict[str, int]
    state: str
    discount: float = 0
    refunded: float = 0

    @property
    def goods(self):
        return sum(PRICES[title] * quantity for title, quantity in self.lines.items()) - self.discount


def draw_orders():
    rng = random.Random(0)
    orders = []
    for number in range(ORDERS):
        lines = {title: rng.randint(1, 3) for title in rng.sample(list(PRICES), rng.randint(1, 3))}
        time = datetime(2026, 3, 1, 9) + timedelta(hours=10 * number, minutes=rng.randrange(60))
        state = rng.choices(["paid", "unpaid", "cancelled", "refunded"], [7, 1, 1, 1])[0]
        orders.append(Order(1001 + number, number % CUSTOMERS, time, lines, state))
    return orders


def has_refused(customer):
    return customer % 5 == 0


class Export:
    def __init__(self, random_state):
        rng = random.Random(random_state)
        self.rng = rng
        languages = rng.choices([range(3), [3], [4], range(5)], [6, 2, 1, 1])[0]
        self.header = {role: names[rng.choice(languages)] for role, names in HEADERS.items()}
        self.statuses = rng.choice(STATUSES)
        self.consent = rng.choice(CONSENTS)
        self.identity = rng.choice(["email", "id and email", "id, and a customer file"])
        self.money = rng.choice(["price", "line total", "both", "price and order total", "order total"])
        self.refunds = rng.choice(["status", "own row", "status and own row", "amount"])
        self.on_first_line = rng.random() < 0.4
        self.time = rng.choice(TIMES)
        self.separator = rng.choice(",;\t")
        self.orders = draw_orders()
        for order in self.orders:
            if "order total" in self.money and order.number % 4 == 0:
                order.discount = 2.25
            if self.refunds == "amount" and order.state == "paid" and order.number % 6 == 0:
                order.refunded = 0.75
        self.has_extras = "order total" in self.money and self.refunds != "amount" and rng.random() < 0.6

    def truth(self):
        bought = [order for order in self.orders if order.state in ("paid", "refunded")]
        return {
            "users": CUSTOMERS,
            "with_email": CUSTOMERS,
            "opted_out": sum(map(has_refused, range(CUSTOMERS))),
            "orders": len(bought),
            "revenue": round(sum(order.goods - order.refunded for order in bought if order.state == "paid"), 2),
            "first": "2026-03-01",
            "last": self.orders[-1].time.date().isoformat(),
        }

    def write(self, folder):
        """In one file, or in several downloads that overlap."""
        folder.mkdir()
        cuts = self.rng.choice([[(0, ORDERS)], [(0, 45), (30, ORDERS)], [(0, 30), (20, 55), (50, ORDERS)]])
        name = self.rng.choice(["orders", "export", "Sales report", "2026"])
        columns = list(self._rows(self.orders[0])[0])
        self.rng.shuffle(columns)
        order = self.rng.choice(["oldest first", "newest first", "shuffled"])
        for number, (start, stop) in enumerate(cuts):
            orders = self.orders[start:stop]
            if order == "newest first":
                orders.reverse()
            rows = [row for one in orders for row in self._rows(one)]
            if order == "shuffled":
                self.rng.shuffle(rows)
            self._save(folder / f"{name} ({number}).csv", columns, rows)
        if "customer file" in self.identity:
            rows = [{**self._who(customer), self.header["customer"]: f"C{customer}"} for customer in range(CUSTOMERS)]
            self._save(folder / self.rng.choice(["customers.csv", "people.csv"]), list(rows[0]), rows)
        return folder

    def _save(self, path, columns, rows):
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, columns, delimiter=self.separator)
            writer.writeheader()
            writer.writerows(rows)

    def _who(self, customer):
        header, refused, agreed = self.consent
        return {self.header["email"]: f"p{customer}@example.com", header: refused if has_refused(customer) else agreed}

    def _rows(self, order):
        has_own_row = order.state == "refunded" and "own row" in self.refunds
        state = "paid" if has_own_row and self.refunds == "own row" else order.state
        rows = self._lines(order, str(order.number), state, sign=1)
        if has_own_row:
            rows += self._lines(order, f"{order.number}-R", "paid", sign=-1)
        return rows

    def _lines(self, order, number, state, sign):
        of_order = {"status": self.statuses[state]}
        if "order total" in self.money:
            extras = {"tax": round(order.goods * 0.2, 2), "shipping": 4.5} if self.has_extras else {}
            figures = {"total": order.goods + sum(extras.values()), "discount": order.discount, **extras}
            of_order |= {role: sign * amount for role, amount in figures.items()}
        if self.refunds == "amount":
            of_order["refunded"] = float(order.goods if order.state == "refunded" else order.refunded)
        rows = []
        for place, (title, quantity) in enumerate(order.lines.items()):
            row = {"order": number, "time": order.time.strftime(self.time), "title": title, "quantity": sign * quantity}
            if "price" in self.money or self.money == "both":
                row["price"] = PRICES[title]
            if self.money in ("line total", "both"):
                row["amount"] = sign * quantity * PRICES[title]
            if self.identity != "email":
                is_guest = self.identity == "id and email" and order.number > 1060
                row["customer"] = "" if is_guest else f"C{order.customer}"
            row |= {role: "" if self.on_first_line and place else value for role, value in of_order.items()}
            who = {} if "customer file" in self.identity else self._who(order.customer)
            rows.append({self.header[role]: self._spelt(value) for role, value in row.items()} | who)
        return rows

    def _spelt(self, value):
        if not isinstance(value, float):
            return value
        return f"{value:.2f}".replace(".", "," if self.separator == ";" else ".")

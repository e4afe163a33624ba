"""What a column can be to each table, and what its values can mean."""

from dataclasses import dataclass

from workers.reading.schema import TABLES

ORDERS = "orders"
REFUSALS = "refusals"
IGNORE = "ignore"
PROFILE = "profile"


@dataclass(frozen=True)
class Role:
    title: str
    # Whether several columns may have it.
    repeats: bool = False


ROLES = {
    "customer": Role("Customer's id"),
    "other_id": Role("Their id in other files"),
    "visitor": Role("Anonymous visitor's id"),
    "email": Role("E-mail", repeats=True),
    "phone": Role("Phone", repeats=True),
    "country": Role("Country", repeats=True),
    "consent": Role("Consent: yes means agreed", repeats=True),
    "refusal": Role("Refusal: yes means opted out", repeats=True),
    "order": Role("Order number"),
    "payment": Role("Payment's id, which its refund shares"),
    "time": Role("Date"),
    "clock": Role("Time of day"),
    "event": Role("Kind of event"),
    "status": Role("Status", repeats=True),
    "cancelled": Role("Cancelled on"),
    "item": Role("Product code"),
    "title": Role("Product name"),
    "category": Role("Category"),
    "region": Role("Region"),
    "quantity": Role("Quantity"),
    "price": Role("Unit price"),
    "amount": Role("Line total", repeats=True),
    "line_discount": Role("Discount on the line"),
    "discount_rate": Role("Discount, as a rate"),
    "discount": Role("Discount on the order"),
    "subtotal": Role("Order's goods, after discounts"),
    "total": Role("Order total, as paid"),
    "tax": Role("Tax in the total"),
    "shipping": Role("Shipping, tips or fees in the total", repeats=True),
    "refunded": Role("Amount refunded"),
    "currency": Role("Currency"),
    "dwell_seconds": Role("Seconds spent"),
    "label": Role("Label"),
    "text": Role("Text"),
    "post_id": Role("Post's id"),
    "path": Role("Image's path"),
    "source": Role("Who follows"),
    "target": Role("Who is followed"),
    "kind": Role("Kind of link"),
    "weight": Role("Weight"),
    **{outcome: Role(f"Whether they did “{outcome}”") for outcome in ("click", "like", "complete", "skip", "convert")},
    "request_id": Role("Request's id"),
    "position": Role("Position"),
    PROFILE: Role("Describes them", repeats=True),
    IGNORE: Role("Not used", repeats=True),
}
# The documented columns that go by another name as roles.
ROLE_OF_COLUMN = {"user_id": "customer", "item_id": "item", "timestamp": "time", "value": "amount", "order_id": "order"}
WHO = ("customer", "email", "phone")
MONEY = ("price", "amount", "subtotal", "total")
_ORDER_ROLES = (
    *(*WHO, "visitor", "country", "consent", "refusal", "order", "payment", "time", "clock", "status", "cancelled"),
    *("item", "title", "category", "quantity", "price", "amount", "line_discount", "discount_rate", "discount"),
    *("subtotal", "total", "tax", "shipping", "refunded", "currency", PROFILE),
)
_USER_ROLES = (*WHO, "other_id", "consent", "refusal", "time", PROFILE)


def _documented(table: str) -> tuple[str, ...]:
    """The roles that the columns of a documented table may have."""
    spec = TABLES[table]
    roles = [ROLE_OF_COLUMN.get(column, column) for column in spec.kinds]
    if "customer" in roles:
        roles.append("email")
    if spec.extras is not None:
        roles.append(PROFILE)
    return tuple(roles)


# What a file can be, and the roles that its columns may then have, besides none.
ROLES_OF = {
    ORDERS: _ORDER_ROLES,
    **{table: _documented(table) for table in TABLES},
    "users": _USER_ROLES,
    "events": (*_ORDER_ROLES, "event", "dwell_seconds"),
    REFUSALS: _USER_ROLES,
    IGNORE: (),
}
TABLE_TITLES = {
    ORDERS: "Orders or payments",
    **{name: f"{name.capitalize()}: {spec.about[0].lower()}{spec.about[1:]}" for name, spec in TABLES.items()},
    REFUSALS: "People who all opted out",
    IGNORE: "Not used",
}

_CONSENTS = {"agreed": "We may market to them", "refused": "They opted out", "nothing": "It says neither"}
# By role. A currency's meaning is instead its rate, or "ignore".
MEANINGS = {
    "consent": _CONSENTS,
    "refusal": _CONSENTS,
    "status": {
        "paid": "Paid or shipped",
        "pending": "Not paid yet",
        "cancelled": "Cancelled or failed",
        "refunded": "Paid, then refunded in full",
        "refund": "The row is a refund",
        "nothing": "It says nothing of payment",
        IGNORE: "The row is no sale",
    },
    "event": {
        "purchase": "A purchase",
        "refund": "A refund",
        "cart": "Put in a cart, or saved",
        "view": "A view",
        "other": "Something else, kept under its name",
        IGNORE: "Leave these rows out",
    },
}

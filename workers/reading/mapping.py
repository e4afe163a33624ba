"""Which column of a shop's orders export is which: as saved, or as suggested by its header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from workers.errors import BadInput
from workers.manifest import Summary
from workers.reading.cells import Sheet
from workers.reading.layout import plain_name
from workers.reading.recipe import Recipe
from workers.reading.table import Table, join_parts
from workers.reading.values import as_text


@dataclass(frozen=True)
class Field:
    title: str
    # Patterns for a header in plain_name's spelling, the surest first.
    headers: tuple[str, ...]


LINE = r"((line_?)?item_|product_|line_)?"
FIELDS = {
    "email": Field(
        "Customer's e-mail", (r"((customer|buyer|billing|contact)_)?e_?mail(_address|_adresse|_billing)?", "邮箱")
    ),
    "customer": Field("Customer's id", (r"(customer|user|buyer|client|member)_?(id|no|number)", "kundennummer")),
    "phone": Field("Phone", (r"(customer_)?(phone|mobile)(_number)?", r"billing_phone|phone_billing")),
    "country": Field(
        "Country", (r"country(_code)?|land", r"billing_country(_code)?|country_code_billing", r"shipping_country")
    ),
    "order": Field("Order number", (r"(order|invoice|transaction)_?(id|no|number|name)?|bestellnummer", "name")),
    "time": Field(
        "Order date",
        (r"created(_at)?|(order|invoice|purchase|transaction)_?(date|time)", r"date|timestamp|(bestell)?datum|paid_at"),
    ),
    "item": Field("Product code", (LINE + "sku", r"(product|item|variant)_?(id|code)|stock_?code|artikelnummer")),
    "title": Field("Product name", (r"((line_?)?item|product)(_?(name|title))?", r"description|title|artikel(name)?")),
    "category": Field("Category", (LINE + r"categor(y|ies)|kategorie", "product_type")),
    "quantity": Field("Quantity", (LINE + r"(quantity|qty)(_refund)?|menge",)),
    "price": Field("Unit price", (LINE + r"(unit_?)?price|item_cost|preis",)),
    "amount": Field("Line total", (r"(line_?(item)?|item)_(total|amount)", r"amount|revenue|value|net_sales|betrag")),
    "status": Field(
        "Status, for refunds", (r"financial_status|payment_status", r"(order_)?status", r"(transaction_)?type|event")
    ),
    "cancelled": Field("Cancelled on", (r"cancell?ed_(at|on|date)",)),
}
PROFILE = r"((billing|shipping|customer)_)?(city|province|state|region|gender|age|segment)"


@dataclass
class Orders:
    """The export's lines, and the recipe with a mapping that fits them: the saved one, or a suggestion."""

    lines: Table
    recipe: Recipe
    is_suggested: bool
    # Columns of the saved mapping that this export lacks.
    lost: list[str]

    def question(self) -> Summary:
        rows = self.lines.rows
        samples = {name: as_text(rows[name].drop_nulls().head(1)).first() or "" for name in rows.columns}
        columns = [{"name": name, "sample": str(sample)[:40]} for name, sample in samples.items()]
        return {
            "file": self.lines.file,
            "columns": columns,
            "mapping": self.recipe.mapping,
            "profile": self.recipe.profile,
        }


def suggest_mapping(headers: Sequence[str | None]) -> dict[str, str]:
    mapping = {}
    for name, field in FIELDS.items():
        fitting = (h for pattern in field.headers for h in headers if h and re.fullmatch(pattern, plain_name(h)))
        if header := next(fitting, None):
            mapping[name] = header
    # Shopify's order number is called Name; elsewhere that is the customer's.
    if plain_name(mapping.get("order")) == "name" and not plain_name(mapping.get("title")).startswith("lineitem"):
        del mapping["order"]
    # Beside a unit price, a bare "Amount" is as often the whole order's.
    if "price" in mapping and not plain_name(mapping.get("amount")).startswith(("line", "item")):
        mapping.pop("amount", None)
    return mapping


def read_orders(parts: list[list[Sheet]], recipe: Recipe) -> Orders:
    def missing(headers: Sequence[str | None]) -> list[str]:
        saved = [header for header in recipe.mapping.values() if header and header in headers]
        return [] if len(saved) >= 2 or len(suggest_mapping(headers)) >= 2 else ["customer and product"]

    lines = join_parts(
        "orders",
        parts,
        recipe,
        missing,
        "It was read as an orders export. If it is a list of users, name it users.csv.",
    )
    headers = lines.rows.columns
    saved = {name: header for name, header in recipe.mapping.items() if not header or header in headers}
    is_suggested, lost = saved.keys() != FIELDS.keys(), [h for name, h in recipe.mapping.items() if name not in saved]
    mapping = {**dict.fromkeys(FIELDS, ""), **suggest_mapping(headers), **saved}
    profile = [header for header in recipe.profile if header in headers]
    if is_suggested and not profile:
        profile = [header for header in headers if re.fullmatch(PROFILE, plain_name(header))]
    return Orders(lines, replace(recipe, mapping=mapping, profile=profile), is_suggested, lost)


def check_mapping(mapping: dict[str, str]) -> None:
    for either in (("email", "customer"), ("item", "title")):
        if not any(map(mapping.get, either)):
            titles = " or ".join(FIELDS[name].title.lower() for name in either)
            raise BadInput(f"The orders need a column for the {titles} (--map {either[0]}=COLUMN).")

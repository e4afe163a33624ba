"""A shop's flat orders export, a line item a row, as users, events and items."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from workers.errors import BadInput
from workers.manifest import Summary
from workers.tables.consent import consent_columns
from workers.tables.contacts import parse_emails
from workers.tables.layout import counted, plain_name
from workers.tables.numbers import parse_numbers
from workers.tables.reader import Sheet
from workers.tables.recipe import Recipe
from workers.tables.table import Table, check_readable, join_parts, type_table
from workers.tables.values import as_text, unguarded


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
}
PROFILE = r"((billing|shipping|customer)_)?(city|province|state|region|gender|age|segment)"
# A line that is itself a refund, and a purchase whose order has since been undone.
REFUND, UNDONE = (
    ["refund", "return", "credit", "chargeback"],
    ["refunded", "returned", "cancelled", "canceled", "voided"],
)
NEVER_PAID = ["failed", "expired", "draft"]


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
    return mapping


def read_orders(parts: list[list[Sheet]], recipe: Recipe) -> Orders:
    def missing(headers: Sequence[str | None]) -> list[str]:
        saved = [header for header in recipe.mapping.values() if header and header in headers]
        return [] if len(saved) >= 2 or len(suggest_mapping(headers)) >= 2 else ["customer and product"]

    lines = join_parts("orders", parts, recipe, missing, "Is it an orders export? A table is named as in users.csv.")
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


def split_orders(orders: Orders) -> dict[str, Table]:
    mapping, source = {name: header for name, header in orders.recipe.mapping.items() if header}, orders.lines
    check_mapping(mapping)
    consent = list(consent_columns(source.rows, orders.recipe))
    kept = {f"kept {header}": header for header in [*orders.recipe.profile, *consent]}
    lines = source.rows.select(**{**mapping, **kept})
    lines = lines.with_columns(pl.lit(None, pl.String).alias(name) for name in FIELDS if name not in mapping)
    # Exports often give an order's details on its first line only.
    of_order = pl.col("email", "customer", "phone", "country", "time", "status", *kept)
    in_order = pl.when(pl.col("order").is_not_null()).then(of_order.forward_fill().over("order"))
    lines = lines.with_columns(in_order.otherwise(of_order).name.keep())
    lines = lines.with_columns(
        parse_emails(lines["email"]), *(unguarded(lines[n]) for n in ("customer", "item", "title"))
    )
    # Guests have no customer id. Where the same address has one elsewhere, they are that customer.
    known_as = pl.when(pl.col("email").is_not_null()).then(pl.col("customer").replace("0", None).max().over("email"))
    customer = pl.col("customer").replace("0", None) if "email" in mapping else pl.col("customer")
    lines = lines.with_columns(user_id=pl.coalesce(customer, known_as, "email"), item_id=pl.coalesce("item", "title"))

    for name in ("quantity", "price", "amount"):
        cells = lines[name].alias(mapping.get(name, name))
        lines = lines.with_columns(parse_numbers(cells, source.recipe.decimal).alias(name))
        check_readable(source, cells, lines[name])
    lines = lines.with_columns(status=pl.col("status").cast(pl.String).str.to_lowercase())
    tables = {
        "events": _events(lines, mapping, source),
        "items": _items(lines, mapping),
        "users": _users(lines, mapping, kept),
    }
    used = {*mapping.values(), *kept.values()}
    source.notes.append("Read as orders: " + ", ".join(f"{name} from “{header}”" for name, header in mapping.items()))
    made = {
        name: type_table(Table(name, source.file, rows, source.recipe, derived=True)) for name, rows in tables.items()
    }
    made["events"].notes[:0] = source.notes
    made["events"].left_out = {header: "not in the mapping" for header in source.rows.columns if header not in used}
    return made


def _events(lines: pl.DataFrame, mapping: dict[str, str], source: Table) -> pl.DataFrame:
    status = pl.col("status").fill_null("")
    value = pl.coalesce("amount", pl.col("price") * pl.col("quantity").fill_null(1))
    is_refund = pl.any_horizontal(
        status.is_in(REFUND), (pl.min_horizontal("quantity", "price", "amount") < 0).fill_null(False)
    )
    paid = lines.filter(~status.is_in(NEVER_PAID))
    if unpaid := lines.height - paid.height:
        source.notes.append(f"{counted(unpaid, 'line')} left out: never paid")
    events = paid.with_columns(
        event=pl.when(is_refund).then(pl.lit("refund")).otherwise(pl.lit("purchase")), value=value.abs()
    )
    undone = events.filter(status.is_in(UNDONE), event="purchase").with_columns(event=pl.lit("refund"))
    optional = [pl.col("time").alias("timestamp")] * ("time" in mapping) + [pl.col("value")] * bool(
        {"price", "amount"} & mapping.keys()
    )
    return pl.concat([events, undone]).select("user_id", "item_id", "event", *optional)


def _items(lines: pl.DataFrame, mapping: dict[str, str]) -> pl.DataFrame:
    described = {name: pl.col(name).drop_nulls().mode().min() for name in ("title", "category")}
    described["price"] = pl.col("price").abs().median()
    return lines.drop_nulls("item_id").group_by("item_id").agg(**{n: e for n, e in described.items() if n in mapping})


def _users(lines: pl.DataFrame, mapping: dict[str, str], kept: dict[str, str]) -> pl.DataFrame:
    """A row for each way in which a customer was described, so that no refusal of consent is lost."""
    columns: dict[str, str] = {name: name for name in ("email", "phone", "country") if name in mapping}
    columns |= {header: column for column, header in kept.items()}
    users = lines.drop_nulls("user_id").select("user_id", **columns).unique(keep="last", maintain_order=True)
    return users.with_columns(pl.exclude("user_id").forward_fill().over("user_id"))

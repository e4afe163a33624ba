"""A shop's flat orders export, a line item a row, as users, events and items."""

import polars as pl

from workers.errors import BadInput
from workers.reading.consent import consent_columns
from workers.reading.contacts import parse_emails
from workers.reading.layout import counted
from workers.reading.mapping import FIELDS, Orders, check_mapping
from workers.reading.numbers import parse_numbers
from workers.reading.table import Table, check_readable, type_table
from workers.reading.values import as_text, unguarded

# By status: a line that is itself a refund, an order that has since been undone, and one that was never paid.
REFUND = r"^(refund|return|credit|chargeback)$"
UNDONE = r"^(refunded|returned|cancell?ed|void(ed)?)$"
NEVER_PAID = r"^(failed|expired|(checkout.)?draft|trash|unpaid|pending(.payment)?)$"


def split_orders(orders: Orders) -> dict[str, Table]:
    mapping, source = {name: header for name, header in orders.recipe.mapping.items() if header}, orders.lines
    check_mapping(mapping)
    source.notes.append("Read as orders: " + ", ".join(f"{name} from “{header}”" for name, header in mapping.items()))
    kept = {f"kept {name}": name for name in [*orders.recipe.profile, *consent_columns(source.rows, orders.recipe)]}
    lines = source.rows.select(**{**mapping, **kept})
    lines = lines.with_columns(pl.lit(None, pl.String).alias(name) for name in FIELDS if name not in mapping)
    lines = _with_customers(_with_order_details(lines, list(kept)), source)
    for name in ("quantity", "price", "amount"):
        cells = lines[name].alias(mapping.get(name, name))
        lines = lines.with_columns(parse_numbers(cells, source.recipe.decimal).alias(name))
        check_readable(source, cells, lines[name])
    rows = {"events": _events(lines, mapping), "items": _items(lines, mapping), "users": _users(lines, mapping, kept)}
    if "status" in mapping:
        statuses = lines["status"].drop_nulls().value_counts().sort("count", "status", descending=True).head(12)
        source.notes.append(
            "Lines by status: " + ", ".join(f"{name[:30]} {count:,}" for name, count in statuses.rows())
        )
    made = {name: type_table(Table(name, source.file, rows[name], source.recipe, derived=True)) for name in rows}
    made["events"].notes[:0] = source.notes
    used = {*mapping.values(), *kept.values()}
    made["events"].left_out = {header: "not in the mapping" for header in source.rows.columns if header not in used}
    return made


def _with_order_details(lines: pl.DataFrame, kept: list[str]) -> pl.DataFrame:
    """Exports often give an order's details on its first line only. Tills use a number again on another day."""
    lines = lines.with_columns(sale=pl.col("time").forward_fill().over("order"))
    details = pl.col("email", "customer", "phone", "country", "time", "status", "cancelled", *kept)
    filled = (
        pl.when(pl.col("order").is_not_null()).then(details.forward_fill().over("order", "sale")).otherwise(details)
    )
    lines = lines.with_columns(filled.name.keep())
    return lines.with_columns(as_text(lines["status"]).str.to_lowercase().str.strip_prefix("wc-"))


def _with_customers(lines: pl.DataFrame, source: Table) -> pl.DataFrame:
    lines = lines.with_columns(
        parse_emails(lines["email"]), *(unguarded(lines[n]) for n in ("customer", "item", "title"))
    )
    # WooCommerce gives every guest the id 0.
    customer = pl.when((pl.col("customer") != "0") | pl.col("email").is_null().all()).then("customer")
    lines = lines.with_columns(user_id=pl.coalesce(customer, "email"), item_id=pl.coalesce("item", "title"))
    if not lines["user_id"].count():
        raise BadInput(f"No line of {source.file} has a customer's id or e-mail in the columns that the mapping names.")
    if anonymous := lines["user_id"].null_count():
        source.notes.append(f"{counted(anonymous, 'line')} left out: no customer")
    return lines.drop_nulls("user_id")


def _events(lines: pl.DataFrame, mapping: dict[str, str]) -> pl.DataFrame:
    status = pl.col("status").fill_null("")
    is_refund = status.str.contains(REFUND) | (pl.min_horizontal("quantity", "price", "amount") < 0).fill_null(False)
    unpaid = pl.when(status.str.contains(NEVER_PAID)).then(pl.lit("unpaid"))
    events = lines.with_columns(
        event=unpaid.when(is_refund).then(pl.lit("refund")).otherwise(pl.lit("purchase")),
        value=pl.coalesce("amount", pl.col("price") * pl.col("quantity").fill_null(1)).abs(),
    )
    has_own_refund = pl.col("order").is_not_null() & (pl.col("event") == "refund").any().over(
        "order", "user_id", "item_id"
    )
    undone = events.filter(
        status.str.contains(UNDONE) | pl.col("cancelled").is_not_null(), ~has_own_refund, event="purchase"
    )
    optional = {"timestamp": "time", "order_id": "order"}
    columns = {name: field for name, field in optional.items() if field in mapping}
    columns |= {"value": "value"} if mapping.keys() & {"price", "amount"} else {}
    return pl.concat([events, undone.with_columns(event=pl.lit("refund"))]).select(
        "user_id", "item_id", "event", **columns
    )


def _items(lines: pl.DataFrame, mapping: dict[str, str]) -> pl.DataFrame:
    described = {name: pl.col(name).drop_nulls().mode().min() for name in ("title", "category")}
    described["price"] = pl.col("price").abs().median()
    return lines.drop_nulls("item_id").group_by("item_id").agg(**{n: e for n, e in described.items() if n in mapping})


def _users(lines: pl.DataFrame, mapping: dict[str, str], kept: dict[str, str]) -> pl.DataFrame:
    """A row for each way in which a customer was described, so that no refusal of consent is lost."""
    columns: dict[str, str] = {name: name for name in ("email", "phone", "country") if name in mapping}
    columns |= {header: column for column, header in kept.items()}
    users = lines.select("user_id", **columns).unique(keep="last", maintain_order=True)
    return users.with_columns(pl.exclude("user_id").forward_fill().over("user_id"))

"""What one version says of one person, who may have several user ids. Sensitive data is left out."""

from datetime import date

import polars as pl

from workers.core.manifest import Summary, read_manifest
from workers.reading.events import order_of, purchase_sign
from workers.replay.stages import OUTLOOK
from workers.seeds.records import Records
from workers.segments.customers import Customers
from workers.segments.vocabulary import profile_column, profile_columns
from workers.universe.period import period_of_version

MAX_ORDERS = 50
MAX_PRODUCTS = 5
MAX_COLUMNS = 12


def orders_of(records: Records, keys: list[int]) -> Summary:
    """Their `count` of orders and net `spend`, and the `latest` orders and refunds."""
    columns = records.columns("events")
    if not columns:
        return {"count": 0, "spend": None, "first": None, "last": None, "latest": [], "earlier": 0}
    period = period_of_version(records.version)
    is_dated = period is not None and "timestamp" in columns
    day = pl.col("timestamp").dt.date() if is_dated else pl.lit(None, pl.Date)
    lines = records["events"].filter(pl.col("user_id").is_in(keys))
    lines = lines.select(
        "user_id",
        purchase_sign(columns),
        order_of(columns),
        day=day,
        value=pl.col("value").abs() if "value" in columns else pl.lit(None, pl.Float64),
        item_id="item_id" if "item_id" in columns else pl.lit(None, pl.String),
    )
    grouped = lines.drop_nulls("sign").group_by("user_id", "order", "day", "sign", maintain_order=True)
    orders = grouped.agg(
        amount=pl.when(pl.count("value") > 0).then((pl.col("sign") * pl.col("value")).sum().round(2)),
        items=pl.col("item_id").drop_nulls().unique(maintain_order=True),
    ).collect()
    if period:
        orders = orders.with_columns(pl.when(pl.col("day").is_between(period.first, period.last)).then("day"))
    bought = orders.filter(pl.col("sign") > 0)
    latest = orders.sort("day", descending=True, nulls_last=True, maintain_order=True).head(MAX_ORDERS)
    titles = titles_of(records, [item for items in latest["items"] for item in items[:MAX_PRODUCTS]])
    return {
        "count": bought.height,
        "spend": round(orders["amount"].sum(), 2) if orders["amount"].count() else None,
        "first": bought["day"].min(),
        "last": bought["day"].max(),
        "latest": [
            {
                "day": order["day"],
                "is_refund": order["sign"] < 0,
                "amount": order["amount"],
                "products": [titles[item] for item in order["items"][:MAX_PRODUCTS]],
                "more_products": max(len(order["items"]) - MAX_PRODUCTS, 0),
            }
            for order in latest.to_dicts()
        ],
        "earlier": orders.height - latest.height,
    }


def titles_of(records: Records, item_ids: list[str]) -> dict[str, str]:
    """An item with no title goes by its id."""
    titles = {item: item for item in item_ids}
    if item_ids and "title" in records.columns("items"):
        items = records["items"].filter(pl.col("item_id").is_in(item_ids))
        titles.update(items.select("item_id", "title").drop_nulls().collect().rows())
    return titles


def outlook_of(customers: Customers, keys: list[int]) -> Summary | None:
    """Their `expected_spend` in the next `days`, `lapse_risk` and `next_order_due`, as a segment's rule reads them."""
    history = customers.history
    if not history or not (history / OUTLOOK).exists():
        return None
    rows = pl.scan_parquet(history / OUTLOOK, glob=False).filter(pl.col("key").is_in(keys)).collect()
    if rows.is_empty():
        return None
    worth = read_manifest(history)["worth"]
    due = rows.sort("lapse_chance", nulls_last=True)["next_order_due"][0]
    return {
        "days": worth["days"],
        "expected_spend": round(rows["expected"].sum(), 2) if worth["priced"] else None,
        "lapse_risk": rows["lapse_chance"].min(),
        "next_order_due": due,
        "is_overdue": isinstance(due, date) and due < customers.period().last,
    }


def profile_of(records: Records, keys: list[int]) -> dict[str, str]:
    profile = {}
    for column in profile_columns(records).names()[:MAX_COLUMNS]:
        values = profile_column(records, column).filter(pl.col("user_id").is_in(keys))[column].drop_nulls()
        if len(values):
            value = values[0]
            profile[column] = f"{value:.10g}" if isinstance(value, float) else str(value).removesuffix(" 00:00:00")
    return profile

"""A version's figures, which a shop can hold against its own dashboard."""

from pathlib import Path

import polars as pl

from workers.core.manifest import Summary
from workers.reading.events import order_of, purchase_sign
from workers.reading.proposal import value_counts
from workers.universe.period import LOGS, period_of
from workers.universe.persons import without_placeholders
from workers.universe.standing import Standing
from workers.universe.version import MEMBERS, scan_table

COMPARED = ("users", "contactable", "opted_out", "purchases", "orders", "revenue", "first", "last")
MAX_PLACEHOLDERS = 20


def make_receipt(version: Path, standing: Standing, summary: Summary) -> Summary:
    period = period_of(scan_table(version, name) for name in LOGS)
    tables = summary["tables"]
    return {
        **_people(version, standing),
        **_money(scan_table(version, "events")),
        "first": period and period.first.isoformat(),
        "last": period and period.last.isoformat(),
        "profile_columns": [name for name in scan_table(version, "users").collect_schema() if name != "user_id"],
        "left_out": [
            f"{table['file']}: {note}" for table in tables.values() for note in table["notes"] if _is_loss(note)
        ],
    }


def _is_loss(note: str) -> bool:
    return "left out" in note or "unreadable" in note


def _people(version: Path, standing: Standing) -> Summary:
    members = standing.people.join(pl.read_parquet(version / MEMBERS), on="key", how="semi")
    refusals = members.select("person").join(standing.reasons.select("person", "column").unique(), on="person")
    placeholders = pl.concat(
        members.filter(f"{detail}_is_placeholder")[detail].alias("detail") for detail in ("email", "phone")
    )
    members = without_placeholders(members)
    has_contact = pl.col("email").is_not_null() | pl.col("phone").is_not_null()
    counts = members.select(
        users=pl.len(),
        with_email=pl.count("email"),
        with_phone=pl.count("phone"),
        contactable=(has_contact & ~pl.col("opt_out")).sum(),
        opted_out=pl.sum("opt_out"),
    )
    return {
        **counts.row(0, named=True),
        "persons": members["person"].n_unique(),
        "refused_by": value_counts(refusals["column"]),
        "placeholders": dict(list(value_counts(placeholders).items())[:MAX_PLACEHOLDERS]),
    }


def _money(events: pl.LazyFrame) -> Summary:
    if not (columns := events.collect_schema()):
        return {"purchases": 0, "orders": 0, "revenue": 0, "refunds": 0, "unpaid": 0}
    value = pl.col("value").abs() if "value" in columns else pl.lit(0.0)
    day = pl.col("timestamp").dt.date() if "timestamp" in columns else pl.lit(0)
    is_unpaid = pl.col("event") == "unpaid" if "event" in columns else pl.lit(False)
    rows = events.select("user_id", purchase_sign(columns), order_of(columns), value=value, day=day, unpaid=is_unpaid)
    is_bought = pl.col("sign") > 0
    figures = rows.select(
        purchases=is_bought.sum(),
        orders=pl.struct("user_id", "order", "day").hash().filter(is_bought).n_unique(),
        revenue=(pl.col("sign") * pl.col("value")).sum().round(2),
        refunds=pl.col("value").filter(pl.col("sign") < 0).sum().round(2),
        unpaid=pl.sum("unpaid"),
    )
    return figures.collect().row(0, named=True)


def changes(before: Summary, after: Summary) -> dict[str, list[object]]:
    """Each figure that differs, as it was and as it is."""
    return {name: [before[name], after[name]] for name in COMPARED if name in before and before[name] != after[name]}

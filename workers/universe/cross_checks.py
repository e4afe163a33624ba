"""Checks that need the files to have been read: against each other, and against the previous version."""

from itertools import combinations
from pathlib import Path

import polars as pl

from workers.core.manifest import Summary
from workers.reading.events import purchase_sign
from workers.reading.limits import MIN_GROUP
from workers.reading.proposal import Doubt, Proposal
from workers.reading.read import Read
from workers.reading.recipe import Recipe
from workers.reading.schema import TABLES
from workers.universe.period import period_of_version
from workers.universe.version import scan_table, shrinkage

UNRELATED = "unrelated"
SMALLER = "smaller"
ROLLING = "rolling"


def doubt_unrelated(version: Path, customers: Path, summary: Summary, recipe: Recipe, loaded: set[str]) -> list[Doubt]:
    """A doubt if the customer file and another table share no user, which usually means a wrong id column.

    `customers` is the version that has the customer file, and `loaded` are the names of the new tables.
    """
    tables = summary["tables"]
    if recipe.unrelated or "users" not in tables or tables["users"].get("derived"):
        return []
    users = scan_table(customers, "users").select("user_id").collect()["user_id"]
    for name in sorted(tables.keys() - {"users", "items"}):
        theirs = scan_table(version, name).select(TABLES[name].user_columns[0]).collect().to_series().unique()
        can_tell = min(len(users), len(theirs)) >= MIN_GROUP and not loaded.isdisjoint({"users", name})
        if can_tell and not theirs.is_in(users.implode()).any():
            text = f"{tables['users']['file']} and {tables[name]['file']} share nobody by customer id, e-mail or phone."
            option = "--map users.customer=COLUMN for the id that both have, or --unrelated if they are other people"
            return [Doubt(text, option, about=UNRELATED)]
    return []


def doubt_same_sales(read: Read, proposals: list[Proposal]) -> list[Doubt]:
    """A doubt if two files seem to hold the same sales, as a shop's export and its payment provider's do."""
    undecided = {one.source.name: one for one in proposals if one.source.key not in one.recipe.tables}
    logs = [table for table in read.tables if table.name == "events" and "timestamp" in table.rows.columns]
    for one, other in combinations(logs, 2):
        ours = _sales(one.rows)
        theirs = _sales(other.rows)
        both = ours.join(theirs, on=["user_id", "day"]).filter(
            pl.col("order_id").is_null() | pl.col("order_id").ne_missing(pl.col("order_id_right"))
        )
        if undecided.keys() >= {one.file, other.file} and both.height > min(ours.height, theirs.height) / 2:
            name = undecided[other.file].source.sheet.name
            text = f"{one.file} and {other.file} have the same customers on the same days, so may be the same sales."
            return [Doubt(text, f'--table "{name}=ignore", or "{name}=orders" to count both')]
    return []


def _sales(events: pl.DataFrame) -> pl.DataFrame:
    order = pl.min("order_id") if "order_id" in events.columns else pl.lit(None, pl.String)
    bought = events.filter(purchase_sign(events.columns) > 0)
    return bought.group_by("user_id", day=pl.col("timestamp").dt.date()).agg(order_id=order)


def doubt_loss(previous: Path, before: Summary, after: Summary, recipe: Recipe) -> list[Doubt]:
    """Doubts if the new version is far smaller than the previous one, or lacks days that it had."""
    doubts = []
    if smaller := shrinkage(before, after):
        doubts.append(
            Doubt(f"This is far smaller than the last version: {'; '.join(smaller)}.", "--approve", about=SMALLER)
        )
    old_period = period_of_version(previous)
    receipt = after["receipt"]
    if old_period and receipt["first"] and receipt["first"] > old_period.first.isoformat() and not recipe.rolling:
        text = f"This would drop the history from {old_period.first} to before {receipt['first']}."
        doubts.append(Doubt(text, "--append to keep it, or --approve for a rolling window", about=ROLLING))
    if old_period and receipt["last"] and receipt["last"] < old_period.last.isoformat():
        text = f"This would drop the history after {receipt['last']}, up to {old_period.last}."
        doubts.append(Doubt(text, "--append to keep it, or --approve", about=SMALLER))
    return doubts

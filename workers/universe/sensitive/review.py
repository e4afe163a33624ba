"""List what an admin can mark, with what was detected and why."""

from functools import lru_cache
from pathlib import Path

import polars as pl

from workers.core.manifest import Summary
from workers.universe.period import LOGS
from workers.universe.sensitive.detection import TABLE_OF, all_items, distinct, judge_columns, judge_items
from workers.universe.sensitive.policy import Kind, Policy
from workers.universe.sensitive.withholding import loaded_tables

# Every kind has these. `about` is a column's table or an item's category.
COLUMNS = pl.Schema(
    {
        **dict.fromkeys(("name", "title", "about", "word", "found_in"), pl.String()),
        **dict.fromkeys(("mark", "withheld", "with_category"), pl.Boolean()),
    }
)


def review(version: Path, policy: Policy, kind: Kind, search: str = "") -> pl.DataFrame:
    """The names of one kind that contain `search`, with those that were marked or detected first."""
    rows = _listed(version, policy, kind)
    if not (wanted := search.strip().lower()):
        return rows
    text = pl.col("name", "title", "about").str.to_lowercase()
    return rows.filter(pl.any_horizontal(text.str.contains(wanted, literal=True)))


@lru_cache(maxsize=2)
def _listed(version: Path, policy: Policy, kind: Kind) -> pl.DataFrame:
    rows = pl.concat([COLUMNS.to_frame(), *_judged(version, policy, kind)], how="diagonal")
    # A mark outlasts its data, and must still be found to be taken away.
    marks = pl.DataFrame(list(policy.marks(kind).items()), {"name": pl.String, "mark": pl.Boolean}, orient="row")
    present = rows.drop_nulls("mark")["name"]
    present = present if kind == "item" else present.str.to_lowercase()
    absent = marks.filter(~pl.col("name").is_in(present.implode()))
    absent = absent.with_columns(withheld="mark", about=pl.lit("not in the latest tables"))
    rows = pl.concat([rows, absent], how="diagonal").select(COLUMNS.names())
    rows = rows.with_columns(title=pl.coalesce("title", "name"))
    is_plain = pl.col("mark").is_null() & pl.col("word").is_null() & ~pl.col("withheld")
    return rows.sort(is_plain, "title", "name")


def _judged(version: Path, policy: Policy, kind: Kind) -> list[pl.DataFrame]:
    if kind == "item":
        items = all_items(loaded_tables(version, ("items", *LOGS)))
        return [judge_items(items, policy).rename({"category": "about"})]
    if kind == "column":
        tables = loaded_tables(version, ("users", "items", "impressions"))
        return [judge_columns(name, rows, policy).with_columns(about=pl.lit(name)) for name, rows in tables.items()]
    names = distinct(loaded_tables(version, [TABLE_OF[kind]]), kind)
    return [policy.judge(kind, names).with_columns(found_in=pl.lit("name"))]


def explained(rows: pl.DataFrame) -> list[Summary]:
    shown = ("name", "title", "about", "mark", "withheld")
    return [{**{key: row[key] for key in shown}, "why": _why(row)} for row in rows.to_dicts()]


def _why(row: Summary) -> str:
    reasons = []
    if row["mark"] is not None:
        reasons.append("Marked as sensitive." if row["mark"] else "Marked as not sensitive.")
    if row["with_category"]:
        reasons.append("Its category is left out.")
    if row["word"]:
        reasons.append(f"Found “{row['word']}” in its {row['found_in'].replace('_', ' ')}.")
        if row["mark"] is None and not row["withheld"]:
            reasons.append("The setting allow_sensitive allows it.")
    return " ".join(reasons)

"""A version of a universe on disk: a Parquet file per table, with keys in place of ids."""

import hashlib
import shutil
from pathlib import Path

import polars as pl

from workers.errors import BadInput
from workers.manifest import Summary, read_manifest
from workers.reading.layout import counted
from workers.reading.schema import TABLES
from workers.reading.table import Table
from workers.reading.values import looked_up
from workers.tables.events import describe_events
from workers.tables.identity import in_hash_order

MEMBERS = "members.parquet"
# A reload with less than this share of a table's rows is more often a broken export than the truth.
SHARPLY_SMALLER = 0.5


def earlier_rows(version: Path | None, name: str) -> pl.LazyFrame:
    path = version and version / f"{name}.parquet"
    return pl.scan_parquet(path, glob=False) if path and path.exists() else pl.LazyFrame()


def write_version(
    out: Path, tables: dict[str, Table], people: pl.DataFrame, previous: Path | None, appended: set[str]
) -> Summary:
    summaries = {}
    for name, table in tables.items():
        columns = TABLES[name].user_columns
        table.rows = table.rows.with_columns(
            looked_up(table.rows[c], people["user_id"], people["key"]) for c in columns
        )
        if previous and name in appended:
            _append_to(earlier_rows(previous, name).collect(), table)
            table.derived &= read_manifest(previous)["tables"].get(name, {}).get("derived", True)
        summaries[name] = _write_table(out, table)
    if previous:
        for name, kept in read_manifest(previous)["tables"].items():
            if name not in tables:
                shutil.copyfile(previous / f"{name}.parquet", out / f"{name}.parquet")
                summaries[name] = kept
    members = _write_members(out, list(summaries), people)
    return {
        "users": members.height,
        "opted_out": int(members["opt_out"].sum()),
        "members_digest": digest_of(out / MEMBERS),
        "tables": {name: summaries[name] for name in TABLES if name in summaries},
    }


def shrinkage(before: Summary, after: Summary) -> list[str]:
    """What is sharply smaller in one version than in the one before."""
    sizes = {"users": (before["users"], after["users"])}
    for name, table in before["tables"].items():
        sizes[f"rows of {name}"] = (table["rows"], after["tables"].get(name, {"rows": 0})["rows"])
    return [f"{new:,} {what}, down from {old:,}" for what, (old, new) in sizes.items() if new < SHARPLY_SMALLER * old]


def _append_to(earlier: pl.DataFrame, table: Table) -> None:
    if earlier.is_empty():
        return
    before = earlier.height
    if identifier := TABLES[table.name].one_row_per:
        # Newer rows fill in and correct, but a day's export knows too little to blank anything.
        both = pl.concat([earlier, table.rows], how="diagonal_relaxed")
        table.rows = both.group_by(identifier).agg(pl.all().drop_nulls().last())
    else:
        shared = [name for name in table.rows.columns if name in earlier.columns]
        if "order_id" in shared:  # An order that is exported again may have been edited or refunded since.
            order = [name for name in ("order_id", "user_id", "timestamp") if name in shared]
            earlier = earlier.join(
                table.rows.drop_nulls("order_id").select(order), on=order, how="anti", nulls_equal=True
            )
        # Two equal rows in one file are two events, so each row is matched with its first, second… twin.
        twin = pl.int_range(pl.len()).over(shared).alias("twin")
        known = earlier.select(*shared, twin)
        fresh = table.rows.with_columns(twin).join(known, on=[*shared, "twin"], how="anti", nulls_equal=True)
        if repeats := table.rows.height - fresh.height:
            table.notes.append(f"{counted(repeats, 'row')} already loaded")
        table.rows = pl.concat([earlier, fresh.drop("twin")], how="diagonal_relaxed")
    table.notes.append(f"{counted(max(0, table.rows.height - before), 'row')} added to {before:,}")


def _write_table(out: Path, table: Table) -> Summary:
    rows, columns = table.rows, TABLES[table.name].user_columns
    # One order for any order of the file, so that the same data has the same digest.
    known = [column for column in TABLES[table.name].kinds if column in rows.columns]
    rows = rows.select(*known, *sorted(set(rows.columns) - set(known)))
    rows = rows.sort(TABLES[table.name].one_row_per or rows.columns).rechunk()
    path = out / f"{table.name}.parquet"
    rows.write_parquet(path)
    summary = {**table.summary(), "digest": digest_of(path)}
    if columns:
        summary["users"] = pl.concat([rows[column] for column in columns]).n_unique()
    if table.name == "events":
        summary["events"] = describe_events(rows)
    return summary


def _write_members(out: Path, tables: list[str], people: pl.DataFrame) -> pl.DataFrame:
    """The version's users in order of key, each with the place that breaks ties in a ranking."""
    keys = [
        pl.read_parquet(out / f"{name}.parquet", columns=[column])[column].unique()
        for name in tables
        for column in TABLES[name].user_columns
    ]
    if not keys:
        raise BadInput("The items table names no users. Add at least one other table.")
    members = people.filter(pl.col("key").is_in(pl.concat(keys).unique().implode()))
    order = in_hash_order(members["user_id"]).to_frame().with_row_index("tiebreak")
    members.join(order, on="user_id").select("key", "tiebreak").sort("key").write_parquet(out / MEMBERS)
    return members


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

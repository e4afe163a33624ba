"""Load a folder of tables as a new version of a universe."""

import hashlib
import shutil
import tempfile
from pathlib import Path

import polars as pl

from workers import progress
from workers.errors import BadInput
from workers.manifest import Summary, read_manifest, write_manifest
from workers.tables.archive import is_clutter, is_workbook, unpack
from workers.tables.attributes import type_extras
from workers.tables.events import describe_events
from workers.tables.identity import IDENTITY, extend_identity, in_hash_order, read_identity, take_contacts
from workers.tables.images import read_images
from workers.tables.layout import counted, plain_name
from workers.tables.limits import UNIVERSE
from workers.tables.schema import TABLES
from workers.tables.table import Table, read_table
from workers.tables.values import Spelling

MEMBERS = "members.parquet"


def load_universe(
    out: Path, source: Path, identity: Path | None, keep_from: Path | None, spelling: dict[str, str]
) -> Summary:
    """Write the tables with keys for ids, and the new identity table in a folder of its own.

    Tables of the version `keep_from` that the source lacks are carried over.
    """
    with tempfile.TemporaryDirectory() as scratch:
        folder = _open_source(source, Path(scratch))
        files, passed_over = _find_tables(folder)
        tables = {}
        for name, path in files.items():
            tables[name] = read_table(name, path, Spelling(**spelling))
            progress.report(0.7 * len(tables) / len(files))
        if "images" in tables:
            read_images(tables["images"], folder)
    contacts = take_contacts(tables["users"]) if "users" in tables else None
    for table in tables.values():
        _drop_repeats(table)
        type_extras(table)

    ids = [table.rows[column].unique() for table in tables.values() for column in TABLES[table.name].user_columns]
    people = extend_identity(read_identity(identity), pl.concat([pl.Series(dtype=pl.String), *ids]).unique(), contacts)
    summaries = {name: _write_table(out, table, people) for name, table in tables.items()}
    for name, kept in read_manifest(keep_from)["tables"].items() if keep_from else ():
        if keep_from and name not in tables:
            shutil.copyfile(keep_from / f"{name}.parquet", out / f"{name}.parquet")
            summaries[name] = kept
    members = _write_members(out, list(summaries), people)
    (out / "identity").mkdir()
    people.write_parquet(out / "identity" / IDENTITY)
    write_manifest(out / "identity", {"people": people.height})
    return {
        "users": members.height,
        "opted_out": int(members["opt_out"].sum()),
        "members_digest": _digest(out / MEMBERS),
        "tables": {name: summaries[name] for name in TABLES if name in summaries},
        "passed_over": passed_over,
    }


def _open_source(source: Path, scratch: Path) -> Path:
    if not source.exists():
        raise BadInput(f"There is no folder or file {source}.")
    inside = [path for path in source.iterdir() if not is_clutter(path.name)] if source.is_dir() else [source]
    if len(inside) == 1 and inside[0].suffix.lower() == ".zip" and not is_workbook(inside[0], UNIVERSE):
        return unpack(inside[0], scratch)
    if source.is_dir():
        return source
    shutil.copyfile(source, scratch / source.name)
    return scratch


def _find_tables(folder: Path) -> tuple[dict[str, Path], list[str]]:
    files: dict[str, Path] = {}
    passed_over = []
    for path in sorted(folder.iterdir()):
        if is_clutter(path.name):
            continue
        # "Users (2).csv" and "events_2026-03.csv.gz" are the users and the events.
        name = plain_name(path.name.split(".")[0]).rstrip("0123456789_")
        if path.is_dir():
            if name in TABLES.keys() - {"images"}:
                raise BadInput(f"{path.name} is a folder. Give the {name} table as one file.")
        elif name not in TABLES or path.suffix.lower() in (".jpg", ".jpeg", ".png", ".webp", ".gif"):
            passed_over.append(path.name)
        elif not path.resolve().is_relative_to(folder.resolve()):
            raise BadInput(f"{path.name} is a link that leaves the folder. Put the file itself there.")
        elif name in files:
            raise BadInput(f"Both {files[name].name} and {path.name} are the {name} table. Keep one.")
        else:
            files[name] = path
    if not files:
        raise BadInput(f"No table found. Name each file after its table, as in users.csv: {', '.join(TABLES)}.")
    return files, passed_over[:50]


def _drop_repeats(table: Table) -> None:
    subset = {"users": ["user_id"], "items": ["item_id"], "labels": ["user_id", "label"]}.get(table.name)
    if subset:
        unique = table.rows.unique(subset, keep="last", maintain_order=True)
        if repeats := table.rows.height - unique.height:
            table.notes.append(f"{counted(repeats, 'row')} left out: a later row has the same {' and '.join(subset)}")
        table.rows = unique


def _write_table(out: Path, table: Table, people: pl.DataFrame) -> Summary:
    columns = TABLES[table.name].user_columns
    rows = table.rows.with_columns(pl.col(c).replace_strict(people["user_id"], people["key"]) for c in columns)
    # One order for any order of the file, so that the same data has the same digest.
    known = [column for column in TABLES[table.name].kinds if column in rows.columns]
    rows = rows.select(*known, *sorted(set(rows.columns) - set(known)))
    rows = rows.sort(rows.columns[:1] if table.name in ("users", "items") else rows.columns)
    path = out / f"{table.name}.parquet"
    rows.write_parquet(path)
    summary = {**table.summary(), "digest": _digest(path)}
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


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

"""Load a folder of tables, or an orders export, as a new version of a universe."""

import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import polars as pl

from workers import progress
from workers.errors import BadInput
from workers.manifest import Summary, read_manifest
from workers.reading.consent import to_confirm
from workers.reading.layout import counted
from workers.reading.mapping import read_orders
from workers.reading.orders import split_orders
from workers.reading.recipe import Recipe
from workers.reading.schema import TABLES
from workers.reading.sources import ORDERS, find_sources
from workers.reading.table import Table, drop_repeats, read_table
from workers.tables.attributes import type_extras
from workers.tables.identity import (
    Identity,
    extend_identity,
    forgotten_ids,
    ids_by_email,
    take_contacts,
    under_own_ids,
    without_forgotten_details,
)
from workers.tables.images import read_images
from workers.tables.version import earlier_rows, write_version


def load_universe(
    out: Path,
    source: Path | str,
    recipe: dict[str, Any],
    identity: Path | None = None,
    previous: Path | None = None,
    mode: str = "replace",
    ask: str = "",
    may_query: bool = False,
) -> Summary:
    """Write the tables with keys for ids, and the new identity table in a folder of its own.

    Of the `previous` version, the mode "keep" carries over the tables that the source lacks, and "append"
    the rows of the others too. With `ask` ("new" or "always"), how orders and consent are read is returned
    as a question, and nothing is loaded.
    """
    how = Recipe(**recipe)
    with tempfile.TemporaryDirectory() as scratch:
        sources, tables = find_sources(source, Path(scratch), may_query), {}
        orders = read_orders(sources.parts(ORDERS), how) if ORDERS in sources.paths else None
        for name in [name for name in sources.paths if name != ORDERS]:
            tables[name] = read_table(name, sources.parts(name), how)
            progress.report(0.7 * len(tables) / len(sources.paths))
        described = tables.get("users") or (orders and orders.lines)
        question = {
            "orders": orders.question() if orders and (orders.is_suggested or ask == "always") else None,
            "consent": to_confirm(described.rows, how, again=ask == "always") if described else [],
        }
        if ask and any(question.values()):
            return {"question": question}
        if orders and orders.lost:
            raise BadInput(
                f"{orders.lines.file} has no column “{orders.lost[0]}”, which its mapping names (see --map)."
            )
        if "images" in tables:
            read_images(tables["images"], sources.folder)
    derived = split_orders(orders) if orders else {}
    # A customer file describes people better than their orders do, but a refusal counts wherever it stands.
    contacts = [take_contacts(found["users"]) for found in (derived, tables) if "users" in found]
    tables, known, kept = {**derived, **tables}, Identity.read(identity), None if mode == "replace" else previous
    aliases = ids_by_email([known.people, *contacts] if kept else contacts)
    contacts = [under_own_ids(found, ["user_id"], aliases) for found in contacts]
    appended = _appended(tables, kept, mode)
    for name, table in tables.items():
        table.rows = under_own_ids(table.rows, TABLES[name].user_columns, aliases)
    ids = _ids(tables)
    forgotten = forgotten_ids(known, ids, contacts)
    contacts = [found.filter(~pl.col("user_id").is_in(forgotten.implode())) for found in contacts]
    if posts := tables.get("posts"):
        posts.rows = posts.rows.with_columns(without_forgotten_details(known, posts.rows["text"]))
    for name, table in tables.items():
        _leave_out_forgotten(table, forgotten)
        drop_repeats(table)
        type_extras(table, earlier_rows(kept if name in appended else None, name).collect_schema())

    people = extend_identity(known, _ids(tables) if len(forgotten) else ids, contacts, partial="users" in appended)
    replace(known, country=how.country).write(out / "identity", people)
    summary = write_version(out, tables, people, kept, appended)
    return {**summary, "passed_over": sources.passed_over[:50], "recipe": asdict(orders.recipe if orders else how)}


def _appended(tables: dict[str, Table], kept: Path | None, mode: str) -> set[str]:
    """What orders say of users and items adds to a customer file or catalogue; it is too thin to replace one."""
    earlier = read_manifest(kept)["tables"] if kept else {}
    fuller = {name for name in ("users", "items") if name in earlier and not earlier[name].get("derived")}
    return {name for name, table in tables.items() if mode == "append" or (table.derived and name in fuller)}


def _ids(tables: dict[str, Table]) -> pl.Series:
    ids = [table.rows[column].unique() for table in tables.values() for column in TABLES[table.name].user_columns]
    return pl.concat([pl.Series(dtype=pl.String), *ids]).unique()


def _leave_out_forgotten(table: Table, forgotten: pl.Series) -> None:
    rows = table.rows.filter(True, *(~pl.col(c).is_in(forgotten.implode()) for c in TABLES[table.name].user_columns))
    if dropped := table.rows.height - rows.height:
        table.rows = rows
        table.notes.append(f"{counted(dropped, 'row')} left out: the person asked to be forgotten")

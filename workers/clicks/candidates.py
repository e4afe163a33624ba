"""A file of candidates, read as an impressions table is."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import polars as pl

from workers.core.errors import BadInput
from workers.reading import limits
from workers.reading.cells import read_sheets
from workers.reading.dates import MOMENT, parse_timestamps
from workers.reading.layout import plain_name
from workers.reading.numbers import parse_numbers
from workers.reading.recipe import Recipe
from workers.reading.schema import TABLES
from workers.reading.source import Source
from workers.reading.table import Table, check_readable, user_ids
from workers.reading.values import as_text, parse_ids, refuse_rounded, without_spreadsheet_guard

SPEC = TABLES["impressions"]
# A context column is numeric if more than this share of its cells are numbers.
NUMERIC_SHARE = 0.9


def read_candidates(file: Path, recipe: dict[str, Any], numeric: Collection[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The file's rows twice: as text, to be written out again, and parsed. None is dropped, since each needs a score.

    `numeric` are the context columns that the ranker reads as numbers.
    """
    table = _read_table(file, Recipe.parse(recipe))
    given = table.rows.drop(name for name in table.rows.columns if plain_name(name) == "score")
    # In reverse, so that of two columns with one meaning the first wins.
    columns = {SPEC.column_for(cells.name) or plain_name(cells.name): cells for cells in reversed(given.get_columns())}
    parsed = {"user_id": user_ids(columns["user_id"]), "item_id": parse_ids(columns["item_id"])}
    refuse_rounded(parsed["item_id"])
    if "timestamp" in columns:
        parsed["timestamp"] = parse_timestamps(columns["timestamp"], table.recipe.dates)
        check_readable(table, columns["timestamp"], parsed["timestamp"])
    else:
        parsed["timestamp"] = pl.Series([None] * given.height, dtype=MOMENT)
    for name, cells in columns.items():
        if name in numeric:
            parsed[name] = parse_numbers(cells, table.recipe.decimal)
            check_readable(table, cells, parsed[name])
        elif name.startswith("context_"):
            parsed[name] = without_spreadsheet_guard(_categories(cells, table.recipe))
    return pl.DataFrame([as_text(cells) for cells in given]), pl.DataFrame(parsed)


def _read_table(file: Path, recipe: Recipe) -> Table:
    """The file's one table with a user and an item on each row."""
    sources = [Source.of(sheet, "candidates", "events") for sheet in read_sheets(file, limits.CANDIDATES)]
    usable = [source for source in sources if {"user_id", "item_id"} <= set(map(SPEC.column_for, source.headers))]
    if len(usable) != 1:
        raise BadInput(f"{file.name} must hold one table, whose header names user_id and item_id.")
    table = Table.of("impressions", usable[0], recipe)
    if usable[0].overlong_rows:
        raise BadInput(f"{file.name}: {table.notes[-1]}. Put quote marks around values that hold the separator.")
    if table.rows.is_empty():
        raise BadInput(f"{file.name} is empty: it has a header but no rows.")
    return table


def _categories(cells: pl.Series, recipe: Recipe) -> pl.Series:
    """A categorical context column. Numbers with a decimal comma are parsed, to be spelt as they were in training."""
    if cells.dtype != pl.String or recipe.decimal == ".":
        return cells
    numbers = parse_numbers(cells, recipe.decimal)
    return numbers if numbers.count() > NUMERIC_SHARE * cells.count() else cells

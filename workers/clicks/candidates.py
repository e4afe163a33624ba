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
from workers.reading.values import as_text, parse_ids, refuse_rounded, unguarded

SPEC = TABLES["impressions"]


def read_candidates(file: Path, recipe: dict[str, Any], numeric: Collection[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows as they are to be written again, and typed. None is dropped: each must get its score.

    `numeric` are the context columns that the ranker reads as numbers.
    """
    sheets = read_sheets(file, limits.CANDIDATES)
    sources = [Source.of(sheet, "candidates", "events") for sheet in sheets]
    holding = [source for source in sources if {"user_id", "item_id"} <= set(map(SPEC.column_for, source.headers))]
    if len(holding) != 1:
        raise BadInput(f"{file.name} must hold one table, whose header names user_id and item_id.")
    table = Table.of("impressions", holding[0], Recipe.parse(recipe))
    if holding[0].slid:
        raise BadInput(f"{file.name}: {table.notes[-1]}. Put quote marks around values that hold the separator.")
    if table.rows.is_empty():
        raise BadInput(f"{file.name} is empty: it has a header but no rows.")
    given = table.rows.drop(name for name in table.rows.columns if plain_name(name) == "score")
    named = {SPEC.column_for(column.name) or plain_name(column.name): column for column in given.get_columns()[::-1]}
    typed = {"user_id": user_ids(named["user_id"]), "item_id": parse_ids(named["item_id"])}
    refuse_rounded(typed["item_id"])
    typed["timestamp"] = pl.Series([None] * given.height, dtype=MOMENT)
    if (times := named.get("timestamp")) is not None:
        typed["timestamp"] = parse_timestamps(times, table.recipe.dates)
        check_readable(table, times, typed["timestamp"])
    for name, cells in named.items():
        if name in numeric:
            typed[name] = parse_numbers(cells, table.recipe.decimal)
            check_readable(table, cells, typed[name])
        elif name.startswith("context_"):
            numbers = (
                parse_numbers(cells, table.recipe.decimal)
                if cells.dtype == pl.String and table.recipe.decimal != "."
                else cells
            )
            typed[name] = unguarded(numbers if numbers.count() > 0.9 * cells.count() else cells)
    return pl.DataFrame([as_text(column) for column in given]), pl.DataFrame(typed)

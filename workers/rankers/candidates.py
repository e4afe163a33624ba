"""A file of candidates, read as an impressions table is."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from workers.errors import BadInput
from workers.reading import limits
from workers.reading.cells import read_sheets
from workers.reading.dates import MOMENT, parse_timestamps
from workers.reading.layout import plain_name
from workers.reading.numbers import parse_numbers
from workers.reading.recipe import Recipe
from workers.reading.schema import TABLES
from workers.reading.table import check_readable, join_parts, user_ids
from workers.reading.values import as_text, parse_ids, refuse_rounded, unguarded

SPEC = TABLES["impressions"]


def read_candidates(file: Path, recipe: dict[str, Any], numeric: Collection[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows as they are to be written again, and typed. None is dropped: each must get its score.

    `numeric` are the context columns that the ranker reads as numbers.
    """

    def missing(headers: Sequence[str | None]) -> list[str]:
        return [name for name in ("user_id", "item_id") if name not in map(SPEC.column_for, headers)]

    sheets = read_sheets(file, limits.CANDIDATES)
    table = join_parts("candidates", [sheets], Recipe(**recipe), missing, "Its header must name user_id and item_id.")
    if slid := next((note for note in table.notes if "more cells" in note), None):
        raise BadInput(f"{file.name}: {slid}. Put quote marks around values that hold the separator.")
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

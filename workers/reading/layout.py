"""Find the table in a sheet: below any title rows, above any footer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from workers.core.wording import counted
from workers.reading.cells import MARGIN_ROWS, Sheet

FOOTER = (
    r"(?i)^((grand |sub)?totals?|sum|summe|gesamt|合计|总计)( rows)?(:|$)"
    r"|^(generated |exported |page \d|\(?\d+ rows|#\s)"
)


@dataclass
class TableBody:
    """A table's rows under the names in its header. `notes` says what was passed over."""

    rows: pl.DataFrame
    notes: list[str] = field(default_factory=list)
    # How many rows had more cells than the header, as a separator inside a value causes. They are not in `rows`.
    overlong_rows: int = 0


def plain_name(header: object) -> str:
    """A header in snake case: "User ID", "userId" and "user-id" all give user_id."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(header or ""))
    return re.sub(r"[\W_]+", "_", spaced.lower()).strip("_")


def unique_names(headers: Sequence[str | None]) -> list[str]:
    """A distinct name for each column. A blank or repeated header gets its column's number."""
    names: list[str] = []
    for position, header in enumerate(headers, 1):
        name = header or f"column {position}"
        names.append(f"{name} (column {position})" if name in names else name)
    return names


def body_under(sheet: Sheet, header_row: int) -> TableBody:
    """The rows under a header, without blank rows, repeats of the header, or a footer."""
    header = sheet.cells.row(header_row)
    rows = sheet.cells.slice(header_row + 1)
    rows.columns = unique_names(header)
    body = TableBody(rows)
    if header_row:
        body.notes.append(f"{counted(header_row, 'row')} above the header passed over")
    filled = rows.select(pl.sum_horizontal(pl.all().is_not_null())).to_series()
    end = _footer_start(rows, filled)
    if footer := int((filled[end:] > 0).sum()):
        body.notes.append(f"{counted(footer, 'row')} of footer passed over")
    named = [name for name, cell in zip(rows.columns, header, strict=True) if cell]
    repeats_header = pl.all_horizontal(pl.col(name).eq_missing(name) for name in named if name in header)
    rows = rows.head(end).filter(filled[:end] > 0).filter(~repeats_header)

    if beyond := rows.columns[rows.columns.index(named[-1]) + 1 :]:
        whole = rows.filter(pl.all_horizontal(pl.col(beyond).is_null()))
        body.overlong_rows = rows.height - whole.height
        rows = whole
    body.rows = rows.select(name for name in rows.columns if name in named or rows[name].count())
    return body


def _footer_start(rows: pl.DataFrame, filled: pl.Series) -> int:
    """The row at which the footer starts: a total, a stamp, or lines of words set off by a blank row.

    `filled` has the number of filled cells in each row.
    """
    start = max(0, rows.height - MARGIN_ROWS)
    first = rows[start:].select(pl.coalesce(pl.all())).to_series()
    end = rows.height
    for row in range(rows.height - 1, start - 1, -1):
        cell = first[row - start]
        if cell is None:
            loose = first[row - start : end - start].drop_nulls()
            if loose.str.contains(" ").any():
                end = row
        elif re.search(FOOTER, cell) and (row == end - 1 or filled[row] == 1):
            end = row
        elif filled[row] > 1 or (rows.width == 1 and " " not in cell):
            break
    return end

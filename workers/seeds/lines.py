"""Lines and cells that name several people, as text copied from an e-mail program does. Each gets a row."""

import re

import polars as pl

from workers.reading.contacts import PHONE, parse_emails
from workers.reading.layout import FOOTER
from workers.reading.values import map_values
from workers.seeds.people import UserIndex

ADDRESS = r"""[^\s@<>()\[\]",;:/|]+@[^\s@<>()\[\]",;:/|]+\.[^\s@<>()\[\]",;:/|.']+"""
DIVIDERS = r"[,;\t\n]"
DATE = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4})($|[ T])"
PROSE = r"[^\W\d].* | .*[^\W\d]"
SAMPLED_ROWS = 1000
# If more than this share of the cells name somebody, the file is one long list and not a table.
MIN_SHARE_OF_PEOPLE = 0.9


def without_overflow(headers: list[str | None], cells: pl.DataFrame, people: UserIndex) -> pl.DataFrame:
    """Cut a list to its own columns. People named in cells past them get rows of their own at the end."""
    width = _list_width(headers, cells, people)
    if width == 1:
        lines = cells.to_series()
        if cells.width > 1:
            lines = _joined(cells).alias(lines.name)
        return _entries(lines, people)["entry"].to_frame(lines.name)
    if width == cells.width:
        return cells
    table = cells[:, :width]
    overflowing = _joined(cells[:, width:]).is_not_null()
    # A line of nothing but addresses is not a row of the table, so it is taken apart whole.
    lines = _joined(cells.filter(overflowing))
    run_on = lines.str.split("\n").list.eval(pl.element().str.contains(ADDRESS)).list.all()
    if not run_on.any():
        return cells
    rows = overflowing.arg_true().filter(run_on)
    column = max(table, key=lambda column: column.str.contains(ADDRESS).sum())
    addresses = _entries(lines.filter(run_on), people)["entry"].to_frame(column.name)
    others = cells.filter(~pl.int_range(pl.len()).is_in(rows.implode()))
    kept = [name for name in cells.columns if name in table.columns or others[name].count()]
    return pl.concat([others.select(kept), addresses], how="diagonal")


def _list_width(headers: list[str | None], cells: pl.DataFrame, people: UserIndex) -> int:
    """How many columns the list has: as many as its header or, without one, as its median row."""
    if cells.width == 1:
        return 1
    named = [position for position, header in enumerate(headers, 1) if header]
    if len(named) > 1:
        return named[-1]
    top = cells.head(SAMPLED_ROWS)
    filled = pl.concat(top.get_columns()).drop_nulls()
    # Any number may be some user's id, so only ids with letters tell that every cell is a person.
    is_id = filled.is_in(people.ids["value"].implode()) & filled.str.contains(r"\D")
    if (is_id | filled.str.contains(ADDRESS)).sum() > MIN_SHARE_OF_PEOPLE * len(filled):
        return 1
    rows = [row for row in top.rows() if any(row)]
    if len(rows) <= 1 and not named:
        return 1
    ends = sorted(max(position for position, cell in enumerate(row, 1) if cell) for row in rows)
    return ends[(len(ends) - 1) // 2] if ends else cells.width


def _joined(cells: pl.DataFrame) -> pl.Series:
    return cells.select(pl.concat_str(pl.all(), separator="\n", ignore_nulls=True).replace("", None)).to_series()


def _entries(text: pl.Series, people: UserIndex) -> pl.DataFrame:
    """Split cells that name several people. Returns each `entry` with its `row`, in order."""
    cells = text.to_frame("cell").with_row_index("row")
    has_address = text.str.contains("@", literal=True)
    crowded = text.filter(text.str.contains(DIVIDERS) | (has_address & parse_emails(text).is_null())).unique()
    if crowded.is_empty():
        return cells.select("row", entry="cell")
    crowded = crowded.filter(~crowded.is_in(people.ids["value"].implode()))
    pieces = pl.DataFrame(
        [(number, entry) for number, cell in enumerate(crowded) for entry in _split(cell)],
        schema={"number": pl.UInt32, "entry": pl.String},
        orient="row",
    )
    numbers = map_values(text, crowded, pl.int_range(len(crowded), dtype=pl.UInt32, eager=True))
    joined = cells.with_columns(number=numbers).join(pieces, on="number", how="left", maintain_order="left_right")
    return joined.select("row", entry=pl.coalesce("entry", "cell"))


def _split(cell: str) -> list[str]:
    """Split a cell into its addresses and phones or, if it has none, its ids. A cell of prose stays whole."""
    pieces = [piece.strip() for piece in re.split(DIVIDERS, cell) if piece.strip()]
    if re.search(FOOTER, pieces[0] if pieces else "") and "@" not in cell:
        return [cell]
    contacts = []
    for piece in pieces:
        if _is_phone(piece):
            contacts.append(piece)
        elif "@" in piece:
            # A mistyped address is kept, to be shown as unmatched.
            contacts += re.findall(ADDRESS, piece) or [piece]
    if contacts:
        return list(dict.fromkeys(contacts))
    if not pieces or any(re.search(PROSE, piece) for piece in pieces):
        return [cell]
    return pieces


def _is_phone(cell: str) -> bool:
    return bool(re.search(PHONE, cell)) and not re.search(DATE, cell)


def one_person_per_row(
    cells: pl.DataFrame, columns: list[int], unnamed: list[int], shared: list[int], people: UserIndex
) -> pl.DataFrame:
    """Every entry in `columns` but the first of its cell moves to a new row, with a copy of the `shared` columns.

    So does every address in the `unnamed` columns but the first of its row, since no header says whose it is.
    """
    copied = [cells.columns[position] for position in shared]
    added = []
    has_address = pl.repeat(False, cells.height, eager=True)
    for position in columns:
        column = cells[:, position]
        if column.dtype != pl.String:
            continue
        entries = _entries(column, people)
        moves = ~entries["row"].is_first_distinct()
        stays = entries["entry"].filter(~moves).alias(column.name)
        if position in unnamed:
            is_address = stays.str.contains("@", literal=True).fill_null(False)
            is_another = is_address & has_address
            moves |= is_another.gather(entries["row"])
            stays = stays.set(is_another, None)
            has_address |= is_address
        if moves.any():
            moving = entries.filter(moves)
            copies = [cells[name].gather(moving["row"]) for name in copied]
            added.append(pl.DataFrame([moving["entry"].alias(column.name), *copies]))
        if not stays.equals(column):
            cells = cells.with_columns(stays)
    return pl.concat([cells, *added], how="diagonal") if added else cells

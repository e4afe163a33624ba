"""Where a list's people begin. Whatever is above them is a title or the header, and is not counted."""

import re

import polars as pl

from workers.reading import contacts
from workers.reading.cells import MARGIN_ROWS, Sheet
from workers.reading.layout import plain_name, unique_names
from workers.seeds.lines import ADDRESS, DATE
from workers.seeds.people import UserIndex

ID_HEADER = re.compile(r"^((user|customer|member|client|visitor|reader)_?(id|number|no)s?|u?ids?|users?)$")
PHONE_HEADER = re.compile(r"phone|mobil|(^|_)(tel|telefon|cell|sms|whatsapp)(_|$)")
CONTACT_HEADER = re.compile(rf"mail|{PHONE_HEADER.pattern}")
# An address, bare or after a name; a hash; a number.
SOMEBODY = re.compile(rf"{contacts.EMAIL}|<{ADDRESS}>|{ADDRESS}.*{ADDRESS}|^[0-9a-fA-F]{{32,}}$|^[^a-zA-Z]*\d$")


def split_header(sheet: Sheet, people: UserIndex) -> tuple[list[str | None], pl.DataFrame]:
    """A list's headers, and the rows under them.

    The header is the fullest line of words above the first row that names somebody.
    """
    if sheet.named:
        return list(sheet.cells.columns), sheet.cells
    top = sheet.cells.head(MARGIN_ROWS)
    lines = _lines_above_people(top, people)
    if not any(map(_names_a_column, lines.values())):
        lines = _without_unknown_people(lines)
    if not lines:
        return [None] * top.width, sheet.cells
    last = max(lines)
    fullest = max(lines, key=lambda number: (len(lines[number]), number))
    header = last if _names_ids(lines[last]) else fullest
    cells = top.row(header)
    names = [name if cell else None for name, cell in zip(unique_names(cells), cells, strict=True)]
    return names, sheet.cells.slice(header + 1)


def _lines_above_people(top: pl.DataFrame, people: UserIndex) -> dict[int, list[str]]:
    """By row number, the filled cells of each line that may be a title or the header."""
    all_cells = pl.concat(top.get_columns())
    known = set(people.ids.filter(pl.col("value").is_in(all_cells.implode()))["value"])
    lines: dict[int, list[str]] = {}
    for number, row in enumerate(top.rows()):
        cells = [cell for cell in row if cell]
        if not cells or (cells[0].startswith(("#", "sep=")) and cells[0] not in known):
            continue
        if any(cell in known or SOMEBODY.search(cell) for cell in cells):
            is_dated_title = lines and len(cells) <= 2 and re.search(DATE, cells[-1]) and not _is_person(cells, known)
            if not is_dated_title:
                break
            continue
        lines[number] = cells
        if _names_ids(cells):
            break
    return lines


def _is_person(cells: list[str], known: set[str]) -> bool:
    """Whether a line that ends in a date begins with somebody, as "Exported on" does not."""
    return len(cells) > 1 and (cells[0] in known or bool(SOMEBODY.search(cells[0])))


def _names_ids(cells: list[str]) -> bool:
    return any(ID_HEADER.match(plain_name(cell)) for cell in cells)


def _names_a_column(cells: list[str]) -> bool:
    return _names_ids(cells) or any("@" not in cell and CONTACT_HEADER.search(plain_name(cell)) for cell in cells)


def _without_unknown_people(lines: dict[int, list[str]]) -> dict[int, list[str]]:
    """Cut the lines off at the first that looks like a person.

    A list may begin with people whom the universe does not know, whose ids look like any other word.
    """
    words = {number for number, cells in lines.items() if len(cells) == 1 and " " not in cells[0]}
    for number, cells in lines.items():
        is_id = number in words and (number + 1 in words or re.search(r"\d", cells[0]))
        if is_id or any("@" in cell for cell in cells):
            return {above: cells for above, cells in lines.items() if above < number}
    return lines

"""One kind of file in an upload: its rows under their headers, from one file or from several like it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from workers.reading.cells import MARGIN_ROWS, Sheet
from workers.reading.layout import Body, body_under, plain_name, unique_names
from workers.reading.schema import TABLES
from workers.reading.values import as_text
from workers.reading.words import names_any_role

SAMPLE = 2000
# The header of a column that is added to orders, with the key of each row's file.
FILE_NAME = "Name of the file"
# An e-mail address, or a number or date: no header looks like that.
DATA = re.compile(r"\S+@\S+\.\S+|^[^\w]*\d[\d\W]*$|^\d{4}-\d\d-\d\d")


@dataclass
class Source:
    name: str
    # Its file's name without dates and numbers, under which an answer about it is saved.
    key: str
    # The table that its name says, if any.
    named: str | None
    rows: pl.DataFrame
    # For each row, the number of the file that it came from.
    part: pl.Series
    sheet: Sheet
    # Whether its files are a folder's parts, as a warehouse writes them, and not several downloads.
    is_folder: bool = False
    notes: list[str] = field(default_factory=list)
    slid: int = 0
    # The key of each file, where there are several.
    part_keys: list[str] = field(default_factory=list)
    _samples: dict[str, pl.Series] = field(default_factory=dict)

    @classmethod
    def of(cls, sheet: Sheet, key: str, named: str | None) -> "Source":
        body = find_body(sheet, named)
        part = pl.zeros(body.rows.height, pl.UInt32, eager=True)
        # Only the separator is needed of the sheet from here on.
        without_cells = Sheet(sheet.name, sheet.cells.clear(), sheet.named, sheet.separator)
        return cls(sheet.name, key, named, body.rows, part, without_cells, notes=body.notes, slid=body.slid)

    @classmethod
    def joined(cls, parts: Sequence["Source"], name: str, is_folder: bool) -> "Source":
        """Still untyped, so that a column is read one way throughout."""
        if len(parts) == 1:
            return parts[0]
        spellings: dict[str, str] = {}
        frames = []
        filled = [source for source in parts if source.rows.height] or parts[:1]
        for source in filled:
            headers = [spellings.setdefault(plain_name(header), header) for header in source.headers]
            frames.append(source.rows.rename(dict(zip(source.headers, unique_names(headers), strict=True))))
        part = pl.concat(pl.repeat(n, frame.height, dtype=pl.UInt32, eager=True) for n, frame in enumerate(frames))
        notes = list(dict.fromkeys(note for source in parts for note in source.notes))
        first = parts[0]
        rows = pl.concat(frames, how="diagonal_relaxed")
        slid = sum(source.slid for source in parts)
        keys = [source.key for source in filled]
        return cls(name, first.key, first.named, rows, part, first.sheet, is_folder, notes, slid, keys)

    @property
    def headers(self) -> list[str]:
        return self.rows.columns

    @property
    def has_tables_own_name(self) -> bool:
        """As users.csv has, and customers.csv has not."""
        return self.named in TABLES and self.key.startswith(self.named)

    def sample(self, header: str) -> pl.Series:
        """Some of a column's filled cells, from all along it, as text."""
        if header not in self._samples:
            cells = self.rows[header].drop_nulls()
            self._samples[header] = as_text(cells.gather_every(1 + len(cells) // SAMPLE)).drop_nulls()
        return self._samples[header]

    def is_like(self, other: "Source") -> bool:
        """Whether both could be downloads of one export, which gains a column now and then."""
        ours, theirs = (set(map(plain_name, source.headers)) for source in (self, other))
        if self.named and other.named and self.named != other.named:
            return False
        return ours == theirs or (len(ours & theirs) >= 0.8 * len(ours | theirs) and len(ours) >= 5)


def has_documented_headers(table: str, headers: Sequence[str | None]) -> bool:
    """An e-mail can stand for the user's id."""
    spec = TABLES[table]
    found = set(map(spec.column_for, headers))
    if "email" in map(TABLES["users"].column_for, headers):
        found.add("user_id")
    return found >= spec.required.keys()


def find_body(sheet: Sheet, named: str | None) -> Body:
    if sheet.named:
        return Body(sheet.cells)
    top = sheet.cells.head(MARGIN_ROWS).rows()
    if named in TABLES and (rows := [n for n, row in enumerate(top) if has_documented_headers(named, row)]):
        return body_under(sheet, rows[0])
    if (row := _header_row(top)) is not None:
        return body_under(sheet, row)
    cells = sheet.cells.filter(pl.any_horizontal(pl.all().is_not_null()))
    return Body(cells.rename(dict(zip(cells.columns, unique_names([None] * cells.width), strict=True))))


def _header_row(top: list[tuple[str | None, ...]]) -> int | None:
    """Of the rows of words above the first full row of data, the one with the most known headers, then the fullest."""
    filled = [[cell for cell in row if cell] for row in top]
    widest = max(map(len, filled))
    candidates = {}
    for number, cells in enumerate(filled):
        if sum(bool(DATA.search(cell)) for cell in cells) <= len(cells) // 10:
            candidates[number] = (sum(map(names_any_role, cells)), len(cells))
            continue
        # A title may hold a date or a number, and may be as wide as a narrow table.
        is_full = len(cells) > max(2, widest / 2) and any(count > widest / 2 for _, count in candidates.values())
        if is_full or ("@" in "".join(cells) and len(cells) > widest / 2):
            break
    full = {number: score for number, score in candidates.items() if score[1] > widest / 2 or score[0] > 1}
    return max(full, key=full.__getitem__, default=None)

"""Which of a list's columns name its people, told by what they hold."""

import re
from dataclasses import dataclass

import polars as pl

from workers.errors import BadInput
from workers.reading import contacts, limits
from workers.reading.cells import Sheet
from workers.reading.layout import plain_name, unique_names
from workers.reading.values import ROUNDED, as_text, parse_ids, refuse_rounded
from workers.seeds.people import People

KINDS = ("user id", "e-mail", "phone", "SHA-256 hash")
ID_HEADER = re.compile(r"^((user|customer|member|client|visitor|reader)_?(id|number|no)s?|u?ids?|users?)$")
# Columns such as "Contact owner" hold the addresses of other people than the row's.
SOMEONE_ELSE = re.compile(r"(^|_)(owner|rep|agent|manager|referr?(er|ed)|assigned|(created|modified)_by)(_|$)")
SAMPLE = 2000


@dataclass
class Reading:
    """One column read as one kind of thing: which rows have such a thing, and whom they find."""

    header: str | None
    position: int
    kind: str
    shaped: pl.Series
    found: pl.DataFrame

    @property
    def title(self) -> str:
        return self.header or f"column {self.position + 1}"


def split_header(sheet: Sheet, people: People) -> tuple[list[str | None], pl.DataFrame]:
    """The header is the fullest line of words above the first row that names somebody."""
    if sheet.named:
        return list(sheet.cells.columns), sheet.cells
    header: int | None = None
    top = sheet.cells.head(50)
    known = set(people.ids.filter(pl.col("value").is_in(pl.concat(top.get_columns()).implode()))["value"])
    for number, row in enumerate(top.rows()):
        cells = [cell for cell in row if cell]
        if cells and cells[0].startswith(("#", "sep=")) and cells[0] not in known:
            continue
        if any(c in known or re.search(rf"{contacts.EMAIL}|{contacts.SHA256}|^[^a-zA-Z]*\d$", c) for c in cells):
            if header is None or len(cells) > 2 or not _is_date(cells[-1]):
                break
        elif any(ID_HEADER.match(plain_name(cell)) for cell in cells):
            header = number
            break
        elif cells and (header is None or len(cells) >= sum(map(bool, top.row(header)))):
            header = number
    if header is None:
        return [None] * top.width, sheet.cells
    return list(unique_names(top.row(header))), sheet.cells.slice(header + 1)


def _is_date(cell: str) -> bool:
    return bool(re.match(r"\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{2,4}\b", cell))


@dataclass
class Column:
    header: str | None
    position: int
    cells: pl.Series
    people: People
    # Each row's own, where the list says.
    countries: pl.Series | None

    def read_as(self, kind: str) -> Reading:
        cells, people = self.cells, self.people
        if kind == "e-mail":
            # A pasted list may mix in ids.
            values = contacts.parse_emails(cells)
            found = pl.concat([_look_up(values, people.emails), _look_up(parse_ids(cells), people.ids)]).unique()
        elif kind == "phone":
            values = contacts.parse_phones(cells, people.country, self.countries)
            found = _look_up(values, people.phones)
        else:
            values = parse_ids(cells) if kind == "user id" else cells.str.to_lowercase()
            found = _look_up(values, people.ids if kind == "user id" else people.hashes)
        return Reading(self.header, self.position, kind, values.is_not_null(), found)

    def read(self) -> Reading:
        sample = self.cells.drop_nulls().gather_every(max(1, self.cells.count() // SAMPLE))
        if contacts.parse_emails(sample).count() > len(sample) / 4:
            return self.read_as("e-mail")
        as_ids = self.read_as("user id")
        if sample.str.contains(contacts.SHA256).sum() > len(sample) / 4 and as_ids.found.is_empty():
            return self.read_as("SHA-256 hash")
        if self.people.phones.height and contacts.parse_phones(sample, None).count() > len(sample) / 4:
            return max(as_ids, self.read_as("phone"), key=lambda reading: reading.found.height)
        return as_ids


def _look_up(values: pl.Series, index: pl.DataFrame) -> pl.DataFrame:
    return values.to_frame("value").with_row_index("row").join(index, on="value").select("row", "key").unique()


def choose(readings: list[Reading], cells: pl.DataFrame) -> list[Reading]:
    """The columns to match by, the surest first. Any number may be some user's id, so ids must earn their place."""
    readings = [r for r in readings if not SOMEONE_ELSE.search(plain_name(r.header))]
    by_contact = sorted(
        (r for r in readings if r.kind != "user id"), key=lambda r: (r.kind == "phone", -r.found.height)
    )
    as_ids = sorted((r for r in readings if r.kind == "user id" and r.shaped.any()), key=lambda r: -r.found.height)
    ours = [r for r in as_ids if plain_name(r.header).replace("_", "") == "userid"]
    found = pl.concat([r.found for r in by_contact]) if by_contact else pl.DataFrame()
    if not found.is_empty():
        agreeing = [r for r in as_ids if _agrees(r.found, found)]
        trusted = [r for r in ours if not _disagrees(r.found, found)]
        return [r for r in [*(agreeing or trusted)[:1], *by_contact] if r.found.height]

    named = ours or [r for r in as_ids if ID_HEADER.match(plain_name(r.header))]
    # Letters make a chance match unlikely; so does being a bare list.
    plain = [r for r in as_ids if r.found.height and not _all_digits(cells[:, r.position].gather(r.found["row"]))]
    alone = [r for r in as_ids if not r.header and sum(r.shaped.sum() > cells.height / 2 for r in readings) <= 1]
    for reading in ours or ([] if by_contact else named) or plain or alone:
        column = as_text(cells[:, reading.position]).alias(reading.title)
        if not column.gather(reading.found["row"]).str.contains(ROUNDED).any():
            refuse_rounded(column)
        return [reading]
    if as_ids and as_ids[0].found["key"].n_unique() >= limits.MIN_SEED:
        raise BadInput(
            f"Only the numbers in “{as_ids[0].title}” match users, which any numbers might. "
            "If they are this universe's ids, name that column user_id."
        )
    return by_contact or as_ids[:1]


def _agrees(by_id: pl.DataFrame, by_contact: pl.DataFrame) -> bool:
    both = by_id.join(by_contact, on="row", how="semi")
    return both.join(by_contact, on=["row", "key"], how="semi").height > 0.9 * both.height


def _disagrees(by_id: pl.DataFrame, by_contact: pl.DataFrame) -> bool:
    return by_id.join(by_contact, on="row", how="semi").height >= 5 and not _agrees(by_id, by_contact)


def _all_digits(values: pl.Series) -> bool:
    return bool(parse_ids(values).str.contains(r"^\d+$").all())

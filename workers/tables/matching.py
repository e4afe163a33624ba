"""Match a marketer's list to a universe's users, finding the columns by what they hold."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import polars as pl

from workers.errors import BadInput
from workers.manifest import Summary
from workers.tables import contacts, limits
from workers.tables.identity import read_identity
from workers.tables.layout import FOOTER, plain_name, unique_names
from workers.tables.measures import find_measures, per_person
from workers.tables.reader import Sheet, read_sheets
from workers.tables.values import ROUNDED, as_text, parse_ids, refuse_rounded

ID_HEADER = re.compile(r"^((user|customer|member|client|visitor|reader)_?(id|number|no)s?|u?ids?|users?)$")
# Columns such as "Contact owner" hold the addresses of other people than the row's.
SOMEONE_ELSE = re.compile(r"(^|_)(owner|rep|agent|manager|referr?(er|ed)|assigned|(created|modified)_by)(_|$)")
SAMPLE = 2000


class People:
    """The universe's users, looked up by whatever a list may hold. A value that two users share finds both."""

    def __init__(self, identity: pl.DataFrame) -> None:
        self.identity = identity

    def _index(self, *spellings: pl.Series) -> pl.DataFrame:
        keys = self.identity["key"]
        return pl.concat(pl.DataFrame({"value": values, "key": keys}).drop_nulls() for values in spellings)

    @cached_property
    def ids(self) -> pl.DataFrame:
        ids = self.identity["user_id"]
        # A spreadsheet turns 007 into 7, which can be undone where no other id could have become 7.
        bare = ids.str.replace(r"^0+(\d+)$", "$1")
        return self._index(ids, bare.set((bare == ids) | bare.is_duplicated(), None))

    @cached_property
    def emails(self) -> pl.DataFrame:
        return self._index(self.identity["email"], contacts.parse_emails(self.identity["user_id"]))

    @cached_property
    def phones(self) -> pl.DataFrame:
        return self._index(self.identity["phone"])

    @cached_property
    def country(self) -> str | None:
        return contacts.local_country(self.identity["phone"].drop_nulls())

    @cached_property
    def hashes(self) -> pl.DataFrame:
        emails, phones = self.emails, self.phones
        plain = pl.concat(
            [
                *(emails, emails.with_columns(contacts.gmail_canonical(emails["value"]))),
                *(phones, phones.with_columns(pl.col("value").str.strip_prefix("+"))),
                self._index(self.identity["user_id"]),
            ]
        ).unique()
        return plain.with_columns(contacts.sha256(plain["value"]))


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


def match_list(out: Path, file: Path, identity: Path, at_least: int) -> Summary:
    people = People(read_identity(identity))
    matches = [_match_sheet(sheet, people) for sheet in read_sheets(file, limits.SEED)]
    if len(useful := [match for match in matches if match[0].height]) > 1:
        names = " and ".join(summary["file"] for _, summary in useful[:2])
        raise BadInput(f"Both {names} list people. Upload only the one that you mean.")
    matched, summary = (useful or matches)[0]
    if matched.height < at_least or (summary["rows"] and matched.is_empty()):
        raise BadInput(_too_few(file.name, summary, at_least))
    matched.write_parquet(out / "people.parquet")
    return summary


def _too_few(name: str, summary: Summary, at_least: int) -> str:
    if not summary["rows"]:
        return f"{name} has no rows with a user id, e-mail or phone that could match a user."
    if not summary["matched"]:
        return (
            f"None of the {summary['rows']:,} rows of {name} matches a user. "
            "Check that it has this universe's user ids, e-mails or phones."
        )
    return f"Only {summary['matched']} of the people in {name} match a user. A seed needs at least {at_least}."


def _match_sheet(sheet: Sheet, people: People) -> tuple[pl.DataFrame, Summary]:
    headers, cells = _split_header(sheet, people)
    readings = [_read_column(headers[i], i, as_text(column), people) for i, column in enumerate(cells)]
    chosen = _choose([r for r in readings if not SOMEONE_ELSE.search(plain_name(r.header))], cells)
    found = pl.DataFrame(schema={"row": pl.UInt32, "key": pl.UInt32})
    columns = []
    for reading in chosen:
        more = reading.found.join(found, on="row", how="anti")
        found = pl.concat([found, more])
        columns.append({"name": reading.title, "kind": reading.kind, "matched": more["row"].n_unique()})
    measures = find_measures(headers, cells, sheet.separator)
    matched, rows = per_person(found, cells, measures), _count_rows(cells, chosen, found["row"])
    counts = {"rows": rows, "matched": matched.height, "unmatched": rows - found["row"].n_unique()}
    return matched, {"file": sheet.name, **counts, "columns": columns, **{k: c.name for k, c in measures.items()}}


def _split_header(sheet: Sheet, people: People) -> tuple[list[str | None], pl.DataFrame]:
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


def _read_column(header: str | None, position: int, cells: pl.Series, people: People) -> Reading:
    def reading(kind: str, values: pl.Series, index: pl.DataFrame) -> Reading:
        found = values.to_frame("value").with_row_index("row").join(index, on="value").select("row", "key").unique()
        return Reading(header, position, kind, values.is_not_null(), found)

    sample = cells.drop_nulls().gather_every(max(1, cells.count() // SAMPLE))
    ids = parse_ids(cells.alias(header or f"column {position + 1}"))
    as_ids = reading("user id", ids, people.ids)
    if contacts.parse_emails(sample).count() > len(sample) / 4:
        as_emails = reading("e-mail", contacts.parse_emails(cells), people.emails)
        # A pasted list may mix the two.
        return replace(as_emails, found=pl.concat([as_emails.found, as_ids.found]).unique())
    if sample.str.contains(contacts.SHA256).sum() > len(sample) / 4 and as_ids.found.is_empty():
        return reading("SHA-256 hash", cells.str.to_lowercase(), people.hashes)
    if people.phones.height and contacts.parse_phones(sample, None).count() > len(sample) / 4:
        as_phones = reading("phone", contacts.parse_phones(cells, people.country), people.phones)
        if as_phones.found.height > as_ids.found.height:
            return as_phones
    return as_ids


def _choose(readings: list[Reading], cells: pl.DataFrame) -> list[Reading]:
    """The columns to match by, the surest first. Any number may be some user's id, so ids must earn their place."""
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


def _count_rows(cells: pl.DataFrame, chosen: list[Reading], matched_rows: pl.Series) -> int:
    """The filled rows, less any notes at either end."""
    first = pl.coalesce(as_text(column) for column in cells)
    prose = first.str.contains(FOOTER) | (first.str.contains(" ") & (pl.sum_horizontal(pl.all().is_not_null()) <= 2))
    contact = pl.any_horizontal(False, *(r.shaped for r in chosen if r.kind != "user id"))
    named = contact | pl.int_range(pl.len(), dtype=pl.UInt32).is_in(matched_rows.implode())
    filled = cells.select(filled=first.is_not_null(), person=named | ~prose).filter("filled")["person"].arg_true()
    return filled[-1] - filled[0] + 1 if len(filled) else 0

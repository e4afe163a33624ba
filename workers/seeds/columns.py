"""Which of a list's columns name its people, told by what they hold."""

import re
from dataclasses import dataclass, replace

import polars as pl

from workers.core.errors import BadInput
from workers.reading import contacts, limits
from workers.reading.layout import plain_name
from workers.reading.values import ROUNDED, as_text, parse_ids, refuse_rounded
from workers.seeds.header import ID_HEADER, PHONE_HEADER
from workers.seeds.lines import ADDRESS, DATE
from workers.seeds.people import People
from workers.universe import marks

KINDS = ("user id", "e-mail", "phone", "SHA-256 hash")
OTHER_HASHES = {"MD5": r"^[0-9a-fA-F]{32}$", "SHA-1": r"^[0-9a-fA-F]{40}$"}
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


@dataclass
class Column:
    header: str | None
    position: int
    cells: pl.Series
    people: People
    # Each row's own, where the list says.
    countries: pl.Series | None
    # As a list's only column, it may hold every kind of thing.
    alone: bool = False

    def read_as(self, kind: str) -> Reading:
        cells = self.cells
        people = self.people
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
        if self._holds_emails(sample):
            return self.read_as("e-mail")
        as_ids = self.read_as("user id")
        if sample.str.contains(contacts.SHA256).sum() > len(sample) / 4 and as_ids.found.is_empty():
            return self.read_as("SHA-256 hash")
        phones = sample.filter(contacts.parse_phones(sample, None).is_not_null() & ~sample.str.contains(DATE))
        # Bare digits that find nobody could be anything.
        surely_phones = PHONE_HEADER.search(plain_name(self.header)) or phones.str.contains(r"^\+|[ (]").any()
        if len(phones) > len(sample) / 4 and (self.people.phones.height or surely_phones):
            as_phones = self.read_as("phone")
            if as_phones.found.height > as_ids.found.height or (surely_phones and as_ids.found.is_empty()):
                return as_phones
        return as_ids

    def _holds_emails(self, sample: pl.Series) -> bool:
        # One address among other words is a remark, such as "referred by …".
        emails = contacts.parse_emails(sample).is_not_null() | (sample.str.count_matches(ADDRESS) > 1)
        if self.header is None and not self.alone and not sample.str.contains(r"\d$").any():
            return emails.any()  # The comma of `Doe, Jane <jane@…>` moves some addresses to the next column.
        return emails.sum() > len(sample) / 4 or (self.alone and emails.any())

    def with_other_kinds(self, reading: Reading) -> Reading:
        """The reading, and whom the cells that it missed find as something else."""
        missed = self.cells.clone().scatter(reading.found["row"], None)
        if not missed.count():
            return reading
        people = self.people
        found = [reading.found, _look_up(contacts.parse_emails(missed), people.emails)]
        if reading.kind != "phone" and people.phones.height:
            # In a column of ids, bare digits are an unknown id.
            no_phone = missed.str.contains(r"@|^\d+$" if reading.kind == "user id" else "@").fill_null(True)
            written = missed.set(no_phone, None)
            found.append(_look_up(contacts.parse_phones(written, people.country, self.countries), people.phones))
        if reading.kind != "SHA-256 hash" and missed.str.contains(contacts.SHA256).any():
            found.append(_look_up(missed.str.to_lowercase(), people.hashes))
        if self.alone:
            found.append(_look_up(parse_ids(missed), people.ids))
        if people.has_former_details:
            unknown = missed.clone().scatter(pl.concat(found)["row"], None)
            found.append(people.by_former(replace(self, cells=unknown).identifiers(reading.kind)))
        return replace(reading, found=pl.concat(found).unique())

    def identifiers(self, kind: str) -> pl.DataFrame:
        """What each cell could be, as its `row`, a `kind` and a `value`, in a column that was read as this kind."""
        cells = self.cells
        emails = contacts.parse_emails(cells)
        hashes = cells.str.to_lowercase().str.extract(f"({contacts.SHA256})")
        rest = cells.set(emails.is_not_null(), None)
        # Among ids, bare digits are an id. Alone, they may be either.
        is_an_id = rest.str.contains(r"^\d+$").fill_null(False) & (kind == "user id" and not self.alone)
        phones = contacts.parse_phones(rest.set(is_an_id, None), self.people.country, self.countries)
        is_local = ~phones.str.starts_with("+").fill_null(False)
        values = {
            marks.EMAIL: emails,
            marks.HASH: hashes,
            marks.PHONE: phones.set(is_local, None),
            marks.LOCAL_PHONE: phones.set(~is_local, None).str.strip_chars_start("0"),
            **({marks.ID: parse_ids(rest)} if kind == "user id" or self.alone else {}),
        }
        found = [
            one.to_frame("value").with_row_index("row").with_columns(kind=pl.lit(name)) for name, one in values.items()
        ]
        return pl.concat(found).drop_nulls().select("row", "kind", "value")


def refuse_other_hashes(columns: list[Column], people: People) -> None:
    """For a list that matches nobody. Ids may look like hashes too, and then it only lists strangers."""
    for name, shape in OTHER_HASHES.items():
        for column in columns:
            hashed = column.cells.str.contains(shape).sum() > column.cells.count() / 2
            if hashed and not people.ids["value"].str.contains(shape).any():
                title = column.header or f"column {column.position + 1}"
                raise BadInput(
                    f"“{title}” holds {name} hashes, which cannot be matched. "
                    "Upload the e-mails, phones or ids themselves, or their SHA-256 hashes."
                )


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
        ids = [r for r in (agreeing or trusted)[:1] if r.found.height]
        return [*ids, *by_contact]

    named = ours or [r for r in as_ids if ID_HEADER.match(plain_name(r.header))]
    # Letters make a chance match unlikely; so does being a bare list.
    plain = [r for r in as_ids if r.found.height and not _all_digits(cells[:, r.position].gather(r.found["row"]))]
    alone = [r for r in as_ids if not r.header and sum(r.shaped.sum() > cells.height / 2 for r in readings) <= 1]
    # Beside addresses that match nobody, a column of ids is another system's.
    foreign = any(r.kind != "phone" for r in by_contact)
    for reading in ours or ([] if foreign else named) or plain or alone:
        column = as_text(cells[:, reading.position]).alias(reading.title)
        if not column.gather(reading.found["row"]).str.contains(ROUNDED).any():
            refuse_rounded(column)
        return [reading, *by_contact]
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

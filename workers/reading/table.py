"""One table of a universe: its columns found, typed and accounted for."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import polars as pl

from workers.errors import BadInput
from workers.manifest import Summary
from workers.reading.cells import Sheet
from workers.reading.consent import consent_columns
from workers.reading.contacts import parse_emails
from workers.reading.dates import parse_timestamps
from workers.reading.layout import Body, body_under, counted, find_header, plain_name
from workers.reading.numbers import parse_numbers
from workers.reading.recipe import Recipe
from workers.reading.schema import TABLES, TableSpec
from workers.reading.values import as_text, parse_flags, parse_ids, refuse_rounded


@dataclass
class Table:
    """Rows with their known columns typed. The `extras` among them are still as the file had them."""

    name: str
    file: str
    rows: pl.DataFrame
    recipe: Recipe
    # Made from an orders export, where one customer on many rows is no fault.
    derived: bool = False
    extras: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def leave_out(self, column: str, why: str) -> None:
        self.rows = self.rows.drop(column)
        self.left_out[column] = why

    def keep_rows(self, keep: pl.Series, why: str) -> None:
        """A few bad rows are counted; when most are bad, the file was misread or is the wrong one."""
        dropped = int((~keep).sum())
        if dropped > self.rows.height / 2:
            raise BadInput(f"{self.file}: {dropped:,} of {self.rows.height:,} rows are unusable: {why}.")
        if dropped:
            self.rows = self.rows.filter(keep)
            self.notes.append(f"{counted(dropped, 'row')} left out: {why}")

    def summary(self) -> Summary:
        users = TABLES[self.name].user_columns
        return {
            "file": self.file,
            "rows": self.rows.height,
            "derived": self.derived,
            "columns": [
                {"name": name, "kind": "id" if name in users else _kind(dtype)}
                for name, dtype in self.rows.schema.items()
            ],
            "left_out": [{"name": name, "why": why} for name, why in self.left_out.items()],
            "notes": self.notes,
        }


def _kind(dtype: pl.DataType) -> str:
    if dtype == pl.Boolean:
        return "yes or no"
    return "number" if dtype.is_numeric() else "date" if dtype.is_temporal() else "text"


Missing = Callable[[Sequence[str | None]], list[str]]


def read_table(name: str, parts: list[list[Sheet]], recipe: Recipe) -> Table:
    spec = TABLES[name]

    def missing(headers: Sequence[str | None]) -> list[str]:
        found = {*map(spec.column_for, headers), *(["user_id"] if _email_header(headers) else [])}
        return [column for column in spec.required if column not in found]

    return type_table(join_parts(name, parts, recipe, missing, f"Its header must name: {', '.join(spec.required)}."))


def join_parts(name: str, parts: list[list[Sheet]], recipe: Recipe, missing: Missing, advice: str) -> Table:
    """The rows of all of a table's files, still untyped, so that a column is read one way throughout."""
    found = [_find_body(sheets, missing, advice) for sheets in parts]
    first, slid = found[0][0], sum(body.slid for _, body in found)
    rows = pl.concat([body.rows for _, body in found if body.rows.height] or [found[0][1].rows], how="diagonal_relaxed")
    notes = list(dict.fromkeys(note for _, body in found for note in body.notes))
    file = first.name if len(parts) == 1 else f"{name}, in {len(parts):,} parts"
    if slid:
        # Dropping a row that says "opted out" would put its user in exports.
        if slid > rows.height or (name in ("users", "orders") and consent_columns(rows, recipe)):
            raise BadInput(
                f"{file} has {counted(slid, 'row')} with more cells than its header. "
                "Put quote marks around values that hold the separator."
            )
        notes.append(f"{counted(slid, 'row')} left out: more cells than the header has")
    if rows.is_empty():
        raise BadInput(f"{file} is empty: it has a header but no rows.")
    return Table(name, file, rows, recipe.for_sheet(first), notes=notes)


def _find_body(sheets: list[Sheet], missing: Missing, advice: str) -> tuple[Sheet, Body]:
    bodies = []
    for sheet in sheets:
        if sheet.named:
            bodies += [] if missing(sheet.cells.columns) else [(sheet, Body(sheet.cells))]
        elif (row := find_header(sheet, lambda cells: not missing(cells))) is not None:
            bodies.append((sheet, body_under(sheet, row)))
    if len(bodies) > 1:
        raise BadInput(f"Both {bodies[0][0].name} and {bodies[1][0].name} hold this table. Keep one.")
    if bodies:
        return bodies[0]
    sheet = sheets[0]
    lacking = min(map(missing, [sheet.cells.columns] if sheet.named else sheet.cells.head(20).rows()), key=len)
    raise BadInput(f"{sheet.name} has no {' or '.join(lacking)} column. {advice}")


def _email_header(headers: Sequence[str | None]) -> str | None:
    return next((header for header in headers if TABLES["users"].column_for(header) == "email"), None)


def type_table(table: Table) -> Table:
    spec, headers = TABLES[table.name], table.rows.columns
    if "user_id" in spec.required and (email := _email_header(headers)):
        own = next((header for header in headers if spec.column_for(header) == "user_id"), None)
        ids = parse_emails(table.rows[email])
        table.rows = table.rows.with_columns(
            (parse_ids(table.rows[own]).fill_null(ids) if own else ids).alias(own or "user_id")
        )
        table.notes += [] if own else ["With no user_id column, the e-mail is the id"]
    _name_columns(table, spec)
    for column, kind in spec.kinds.items():
        if column in table.rows.columns:
            _type_column(table, column, kind)
    for column in spec.required:
        table.keep_rows(table.rows[column].is_not_null(), f"no readable {column}")
    return table


def drop_repeats(table: Table) -> None:
    if subset := TABLES[table.name].one_row_per:
        unique = table.rows.unique(subset, keep="last", maintain_order=True)
        if (repeats := table.rows.height - unique.height) and not table.derived:
            table.notes.append(f"{counted(repeats, 'row')} left out: a later row has the same {' and '.join(subset)}")
        table.rows = unique


def _name_columns(table: Table, spec: TableSpec) -> None:
    names: dict[str, str] = {}
    # "phone" itself comes before "mobile", which is the phone only in its absence.
    for header in sorted(table.rows.columns, key=lambda header: plain_name(header) not in spec.kinds):
        plain, known = plain_name(header), spec.column_for(header)
        if spec.column_for(re.sub(r" \(column \d+\)$", "", header)) in spec.required.keys() & names.values():
            raise BadInput(f"{table.file} has two {known or header.split(' (')[0]} columns. Keep one.")
        if re.fullmatch(r"|(unnamed|column)_\d+", plain):
            table.leave_out(header, "it has no name")
        elif known and known not in names.values():
            names[header] = known
        elif spec.extras is not None and plain.startswith(spec.extras):
            names[header] = f"{plain}_{len(names) + 1}" if plain in names.values() else plain
            table.extras.append(names[header])
        elif spec.extras:
            table.leave_out(header, f"it may be known only after the click; if not, name it {spec.extras}{plain}")
        else:
            table.leave_out(header, f"not a column of the {table.name} table")
    table.rows = table.rows.rename(names)


def user_ids(cells: pl.Series) -> pl.Series:
    refuse_rounded(ids := parse_ids(cells))
    return parse_emails(ids).fill_null(ids) if ids.head(1000).str.contains("@", literal=True).any() else ids


def _type_column(table: Table, name: str, kind: str) -> None:
    cells = table.rows[name]
    match kind:
        case "user":
            typed = user_ids(cells)
        case "id":
            refuse_rounded(typed := parse_ids(cells))
        case "number":
            typed = parse_numbers(cells, table.recipe.decimal)
        case "time":
            typed = parse_timestamps(cells, table.recipe.dates)
        case "flag":
            typed = parse_flags(cells)
        case "name":
            typed = (
                as_text(cells)
                .str.normalize("NFKC")
                .str.to_lowercase()
                .str.replace_all(r"[\s-]+", "_")
                .str.strip_suffix(".")
            )
        case _:
            typed = as_text(cells).str.replace_all(r"\r\n?", "\n").str.normalize("NFC")
    check_readable(table, cells, typed, counted_elsewhere=name in TABLES[table.name].required)
    table.rows = table.rows.with_columns(typed.alias(name))


def check_readable(table: Table, cells: pl.Series, typed: pl.Series, counted_elsewhere: bool = False) -> None:
    unreadable = as_text(cells.filter(cells.is_not_null() & typed.is_null())).drop_nulls()
    if len(unreadable) > cells.count() / 2:
        raise BadInput(f"{table.file}: most of the column {cells.name} cannot be read, such as “{unreadable[0][:40]}”.")
    if len(unreadable) and not counted_elsewhere:
        table.notes.append(f"{counted(len(unreadable), 'cell')} of {cells.name} unreadable, and taken as missing")

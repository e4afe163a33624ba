"""Put what was read together as a version: one table of each name, one key for each user, and their opt-outs."""

from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from workers.manifest import Summary, read_manifest
from workers.reading.layout import counted
from workers.reading.people import ANSWERS, People
from workers.reading.read import Read
from workers.reading.recipe import Recipe
from workers.reading.schema import TABLES
from workers.reading.table import Table, drop_repeats
from workers.tables.aliases import Aliases, with_guests_registered, with_ids_in_use
from workers.tables.appending import append_to, filled_in
from workers.tables.attributes import type_extras
from workers.tables.identity import Identity, extend_identity, forgotten_ids, with_opt_outs, without_forgotten_details
from workers.tables.receipt import make_receipt
from workers.tables.refusals import as_answered, standing_refusals, with_answers
from workers.tables.version import Kept, write_version


@dataclass
class Assembly:
    """`previous` is the version whose other tables are kept, and with `appends` its rows too."""

    read: Read
    recipe: Recipe
    known: Identity
    previous: Path | None = None
    appends: bool = False

    def resolve_ids(self) -> dict[int, int]:
        """Put every row under its user's own id. Returns the keys that move, as `Kept` takes them."""
        contacts = [people.contacts for people in self.read.people]
        if self.known.people["other_id"].count():
            logs = [table.rows.select("user_id").unique() for table in self.read.tables if table.name == "events"]
            arriving = pl.concat(
                [self.known.people.select("user_id", "email").clear(), *contacts, *logs], how="diagonal"
            )
            self.known = with_ids_in_use(
                self.known, arriving.filter(~pl.col("user_id").str.contains("@", literal=True))
            )
        aliases = Aliases.of([self.known.people.drop("other_id"), *contacts] if self.previous else contacts)
        for table in self.read.tables:
            table.rows = aliases.applied(table.rows, TABLES[table.name].user_columns)
        self.read.people = [_under(aliases, people) for people in self.read.people]
        self.known, moves = with_guests_registered(self.known, aliases)
        return moves

    def write(self, out: Path, moves: dict[int, int]) -> Summary:
        """The tables, and the new identity in a folder of its own."""
        tables = _merged(self.read.tables)
        kept = Kept(self.previous, self._appended(tables), moves)
        contacts = self._newest_contacts(tables, kept)
        ids = _ids(tables, contacts)
        forgotten = forgotten_ids(self.known, ids, contacts)
        contacts = [rows.filter(~pl.col("user_id").is_in(forgotten.implode())) for rows in contacts]
        if posts := tables.get("posts"):
            posts.rows = posts.rows.with_columns(without_forgotten_details(self.known, posts.rows["text"]))
        for name, table in tables.items():
            _leave_out_forgotten(table, forgotten)
            before = kept.summaries.get(name) if name in kept.appended else None
            type_extras(table, kept.rows(name).collect_schema() if before else pl.Schema(), before)

        ids = ids if forgotten.is_empty() else _ids(tables, contacts)
        people = extend_identity(self.known, ids, contacts, partial="users" in kept.appended)
        identity = self._with_answers(people, _answers(self.read.people))
        identity.write(out / "identity", identity.people)
        summary = write_version(out, tables, identity.people, kept)
        return {**summary, "receipt": make_receipt(out, identity, summary)}

    def write_refusals(self, out: Path) -> bool:
        """An identity that gains the upload's refusals and nothing else. Returns whether there are any."""
        aliases = Aliases.of([self.known.people.drop("other_id"), *(people.contacts for people in self.read.people)])
        listed = [_under(aliases, people) for people in self.read.people]
        answers = _answers(listed)
        names = answers.select(key="user_id", person="user_id").unique()
        dated = answers.rename({"user_id": "key"}).with_columns(pl.col("at").fill_null(pl.datetime(9999, 1, 1)))
        refusers = standing_refusals(dated, names)["key"]
        contacts = [people.contacts.filter(pl.col("user_id").is_in(refusers.implode())) for people in listed]
        refusers = refusers.filter(~refusers.is_in(forgotten_ids(self.known, refusers, contacts).implode())).unique()
        if refusers.is_empty():
            return False
        is_new = pl.col("user_id").is_in(refusers.implode()) & ~pl.col("user_id").is_in(
            self.known.people["user_id"].implode()
        )
        people = extend_identity(self.known, refusers, [rows.filter(is_new) for rows in contacts], partial=True)
        refused = answers.filter(pl.col("user_id").is_in(refusers.implode()), meaning="refused")
        ledger = with_answers(self.known.ledger, refused.join(people.select("user_id", "key"), on="user_id"))
        replace(self.known, ledger=ledger).write(out, with_opt_outs(people, ledger))
        return True

    def _with_answers(self, people: pl.DataFrame, answers: pl.DataFrame) -> Identity:
        keyed = answers.join(people.select("user_id", "key"), on="user_id")
        ledger = with_answers(as_answered(self.known.ledger, self.recipe), keyed)
        return replace(self.known, people=with_opt_outs(people, ledger), ledger=ledger, country=self.recipe.country)

    def _appended(self, tables: dict[str, Table]) -> frozenset[str]:
        """What orders say of users and items adds to a customer file or catalogue; it is too thin to replace one."""
        earlier = read_manifest(self.previous)["tables"] if self.previous else {}
        fuller = {name for name in ("users", "items") if name in earlier and not earlier[name].get("derived")}
        return frozenset(name for name, table in tables.items() if self.appends or (table.derived and name in fuller))

    def _newest_contacts(self, tables: dict[str, Table], kept: Kept) -> list[pl.DataFrame]:
        """Orders that are older than a customer's loaded ones may fill in a detail, but not change it."""
        stale = self._with_later_orders(tables, kept)
        if stale.is_empty():
            return [people.contacts for people in self.read.people]
        if tables["users"].derived:
            tables["users"].rows = tables["users"].rows.join(stale, on="user_id", how="anti")
        from_orders = [people.contacts for people in self.read.people if people.from_orders]
        from_files = [people.contacts for people in self.read.people if not people.from_orders]
        return [*from_orders, stale.select("user_id", "email", "phone"), *from_files]

    def _with_later_orders(self, tables: dict[str, Table], kept: Kept) -> pl.DataFrame:
        events = tables.get("events")
        can_tell = events and events.derived and "events" in kept.appended and "timestamp" in events.rows.columns
        if not events or not can_tell or "timestamp" not in kept.rows("events").collect_schema():
            return pl.DataFrame()
        loaded = kept.rows("events").group_by(key="user_id").agg(loaded=pl.max("timestamp").dt.date()).collect()
        arriving = events.rows.group_by("user_id").agg(arriving=pl.max("timestamp").dt.date())
        return (
            self.known.people.join(loaded, on="key")
            .join(arriving, on="user_id")
            .filter(pl.col("arriving") < pl.col("loaded"))
        )


def _under(aliases: Aliases, people: People) -> People:
    contacts, answers = (aliases.applied(rows, ["user_id"]) for rows in (people.contacts, people.answers))
    return replace(people, contacts=contacts, answers=answers)


def _answers(people: list[People]) -> pl.DataFrame:
    return pl.concat([pl.DataFrame(schema=ANSWERS), *(one.answers for one in people)], how="diagonal")


def _merged(tables: list[Table]) -> dict[str, Table]:
    """A customer file or a catalogue describes people and items better than orders do, and stands in their place."""
    merged: dict[str, Table] = {}
    for table in sorted(tables, key=lambda table: table.derived):
        identifier = TABLES[table.name].one_row_per
        if table.derived and identifier:
            table.rows = filled_in([table.rows], identifier)
        else:
            drop_repeats(table)
        first = merged.setdefault(table.name, table)
        if first is not table and not (identifier and table.derived and not first.derived):
            merged[table.name] = _added(first, table)
    return merged


def _added(first: Table, second: Table) -> Table:
    both = replace(second, file=f"{first.file} and {second.file}", notes=[])
    append_to(first.rows, both, digests=[])
    return replace(
        both,
        derived=first.derived and second.derived,
        extras=list(dict.fromkeys([*first.extras, *second.extras])),
        left_out=first.left_out | second.left_out,
        notes=[*first.notes, *second.notes],
    )


def _ids(tables: dict[str, Table], contacts: list[pl.DataFrame]) -> pl.Series:
    """Everyone in a table that was derived from orders is among the contacts, which are far fewer."""
    ids = [rows.select("user_id") for rows in contacts]
    for table in [table for table in tables.values() if not table.derived]:
        ids += [table.rows.select(user_id=column) for column in TABLES[table.name].user_columns]
    return pl.concat([pl.DataFrame(schema={"user_id": pl.String}), *ids]).unique().to_series()


def _leave_out_forgotten(table: Table, forgotten: pl.Series) -> None:
    if forgotten.is_empty():
        return
    rows = table.rows.filter(True, *(~pl.col(c).is_in(forgotten.implode()) for c in TABLES[table.name].user_columns))
    if dropped := table.rows.height - rows.height:
        table.rows = rows
        table.notes.append(f"{counted(dropped, 'row')} left out: the person asked to be forgotten")

"""Whom some lines of ids, e-mails and phones name. They are taken exactly: erasure must never guess."""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from workers.reading.contacts import local_country, parse_emails, parse_phones
from workers.universe.identity import Identity
from workers.universe.marks import EMAIL, ID, IS_ABSENT, PHONE, marked, spellings
from workers.universe.persons import is_plainly_one_person


@dataclass(frozen=True)
class Named:
    # Each `line`'s number, from 1, with each `kind` and `value` that it could be.
    identifiers: pl.DataFrame
    # Each line with the users whom it names, and all their other ids.
    users: pl.DataFrame
    # The lines that reach more than one person, or may do.
    wide: pl.Series

    @classmethod
    def by(cls, lines: Iterable[str], known: Identity) -> "Named":
        identifiers = _identifiers(lines, known)
        direct = identifiers.join(spellings(known.people, [ID, EMAIL, PHONE]), on=["kind", "value"])
        former = known.marks.filter(~IS_ABSENT).with_columns(key=pl.col("holder").cast(pl.UInt32))
        by_former = marked(known.secret, identifiers if former.height else identifiers.clear())
        by_former = by_former.join(former, on=["kind", "mark"])
        found = pl.concat(rows.select("line", "key") for rows in (direct, by_former)).unique()
        persons = found.join(known.people, on="key").select("line", "person").unique()
        users = persons.join(known.people, on="person").sort("line", "key")
        is_doubtful = (pl.len() > 1) & ~is_plainly_one_person()
        lines_found = users.group_by("line", maintain_order=True).agg(is_doubtful=is_doubtful)
        return cls(identifiers, users, lines_found.filter("is_doubtful")["line"])

    @property
    def count(self) -> int:
        return self.users["key"].n_unique()

    @property
    def users_named_by_id(self) -> pl.DataFrame:
        ids = self.identifiers.filter(kind=ID).select("line", user_id="value")
        lines = ids.join(self.users, on=["line", "user_id"], how="semi")
        return self.users.join(lines, on="line", how="semi", maintain_order="left")


def _identifiers(lines: Iterable[str], known: Identity) -> pl.DataFrame:
    people = known.people
    given = pl.Series("value", [line.strip() or None for line in lines], dtype=pl.String)
    country = known.country or local_country(people["phone"].drop_nulls())
    is_id = given.is_in(people["user_id"].implode()).fill_null(False)
    values = {ID: given, EMAIL: parse_emails(given), PHONE: parse_phones(given.set(is_id, None), country)}
    found = [
        one.to_frame("value").with_row_index("line", 1).with_columns(kind=pl.lit(kind)) for kind, one in values.items()
    ]
    return pl.concat(found).drop_nulls()

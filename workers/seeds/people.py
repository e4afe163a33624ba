"""A universe's users, looked up by whatever a list may hold. A value that two users share finds both."""

from functools import cached_property
from pathlib import Path

import polars as pl

from workers.manifest import read_manifest
from workers.reading import contacts
from workers.tables.identity import read_identity


class People:
    def __init__(self, identity: Path) -> None:
        self.identity, self.stated_country = read_identity(identity), read_manifest(identity)["country"]

    def _index(self, *spellings: pl.Series) -> pl.DataFrame:
        keys = self.identity["key"]
        return pl.concat(pl.DataFrame({"value": values, "key": keys}).drop_nulls() for values in spellings)

    @cached_property
    def ids(self) -> pl.DataFrame:
        ids = self._index(self.identity["user_id"])
        # A spreadsheet turns 007 into 7, which can be undone where no other id could have become 7.
        padded = ids.filter(pl.col("value").str.starts_with("0"))
        if padded.is_empty():
            return ids
        bare = padded.with_columns(pl.col("value").str.extract(r"^0+(\d+)$")).drop_nulls()
        return pl.concat([ids, bare.unique("value", keep="none").join(ids, on="value", how="anti")])

    @cached_property
    def emails(self) -> pl.DataFrame:
        return self._index(self.identity["email"])

    @cached_property
    def phones(self) -> pl.DataFrame:
        # Read again, since an earlier release kept the zero of +44 07911….
        return self._index(contacts.parse_phones(self.identity["phone"], None))

    @cached_property
    def country(self) -> str | None:
        return self.stated_country or contacts.local_country(self.identity["phone"].drop_nulls())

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

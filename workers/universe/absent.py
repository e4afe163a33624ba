"""Consent records that stand without a user: of strangers on an opt-out list, of forgotten people, and in backups."""

from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from workers.universe.identity import Identity
from workers.universe.marks import (
    EMAIL,
    ID,
    IF_FORGOTTEN,
    IS_ABSENT,
    MAILBOX,
    MARKS,
    PHONE,
    absent_holder,
    marked,
    spellings,
)
from workers.universe.persons import without_placeholders
from workers.universe.refusals import LEDGER, LISTED, merged
from workers.universe.standing import claimed_refusals


@dataclass(frozen=True)
class Absent:
    """Ledger entries, with the marks (keyed hashes) by which their holders are recognised.

    They use no user's key, so they mean the same in any copy of a universe, such as a restored one.
    """

    marks: pl.DataFrame
    ledger: pl.DataFrame

    @classmethod
    def of_users(cls, known: Identity, users: pl.DataFrame) -> "Absent":
        """These users' entries, detached from their keys.

        Only an id or e-mail claims a user later, since a phone may be a household's.
        """
        keys = users["key"].cast(pl.UInt64).implode()
        current = marked(known.secret, spellings(without_placeholders(users), [ID, EMAIL, MAILBOX, PHONE]))
        current = current.select(pl.col("key").cast(pl.UInt64).alias("holder"), "kind", "mark")
        former = known.marks.filter(pl.col("holder").is_in(keys), pl.col("kind") != IF_FORGOTTEN)
        holders = current.filter(kind=ID).select("holder", absent=absent_holder(pl.col("mark")))

        def under_absent_holders(rows: pl.DataFrame) -> pl.DataFrame:
            return rows.join(holders, on="holder").with_columns(holder="absent").drop("absent")

        marks = pl.concat([current, former.drop("claims")]).with_columns(claims=pl.col("kind").is_in([ID, EMAIL]))
        return cls(under_absent_holders(marks), under_absent_holders(known.ledger))

    @classmethod
    def of_all_refusers(cls, known: Identity, people: pl.DataFrame) -> "Absent":
        """The entries of everyone who ever refused, with any opt-ins since. `people` is `Standing.people`."""
        # A restore may take from a user the very phone or address by which a list's refusal had found them.
        claimed = claimed_refusals(people, known.marks, known.ledger, known.secret)
        known = replace(known, ledger=merged(known.ledger, claimed))
        refusals = known.ledger.filter((pl.col("meaning") == "refused") | (pl.col("role") == LISTED))
        has_refused = pl.col("key").cast(pl.UInt64).is_in(refusals["holder"].implode())
        users = cls.of_users(known, people.filter((has_refused | pl.col("opt_out")).any().over("person")))
        marks = pl.concat([known.marks.filter(IS_ABSENT), users.marks])
        return cls(marks.unique(), merged(known.ledger.filter(IS_ABSENT), users.ledger))

    @classmethod
    def read(cls, path: Path) -> "Absent":
        rows = pl.read_parquet(path, glob=False)
        return cls(rows.drop_nulls("mark").select(MARKS.names()), rows.drop_nulls("role").select(LEDGER.names()))

    def write(self, path: Path) -> None:
        """Write both tables as one file, so that they can be replaced atomically."""
        pl.concat([self.marks, self.ledger], how="diagonal").write_parquet(path)

    def added_to(self, known: Identity) -> Identity:
        marks = pl.concat([known.marks, self.marks]).unique()
        return replace(known, marks=marks, ledger=merged(known.ledger, self.ledger))

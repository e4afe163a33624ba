"""Who is in an export. People are keys until a file is written, so that a later opt-out still reaches it.

Stored folders never change, so what is worked out from them can be remembered by their paths.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from workers.exports.formats import Format
from workers.exports.naming import id_is_a_contact
from workers.exports.size import Size
from workers.universe.identity import read_identity, read_standing
from workers.universe.marks import EMAIL
from workers.universe.persons import without_placeholders

PREVIEW = 20
# Beside a ranking: the keys of its seed, and of those who were named to be left out.
SEED = "seed_keys.parquet"
EXCLUDED = "excluded.parquet"


@dataclass(frozen=True)
class Reach:
    """What a file tells of each person: their id alone, or their `contacts`, as its `form` can use them."""

    contacts: bool = False
    form: Format | None = None

    @classmethod
    def of(cls, form: Format, contacts: bool) -> "Reach":
        return cls(True, form) if form.spell else cls(contacts)

    def shows_contacts_of(self, users: pl.Expr) -> pl.Expr:
        """Which of these users the file would name by a contact detail. Reading ids is slow, so only theirs are."""
        if self.contacts:
            return users
        return id_is_a_contact(pl.when(users).then("user_id")).fill_null(False)


BY_ID = Reach()


def _by_key(identity: Path, values: pl.Series, missing: int = 0) -> NDArray:
    """The users' values by their keys, with one more for any key past the last."""
    keys = read_identity(identity)["key"].to_numpy()
    known = values.to_numpy()
    spread = np.full(keys[-1] + 2 if len(keys) else 1, missing, known.dtype)
    spread[keys] = known
    return spread


def _of(people: pl.DataFrame, by_key: NDArray) -> NDArray:
    return by_key.take(people["key"].to_numpy(), mode="clip")


@lru_cache(maxsize=32)
def _is_contactable(identity: Path, reach: Reach) -> NDArray[np.bool_]:
    known = read_identity(identity)
    is_a_crowd = pl.col("email_is_placeholder") & (pl.col("user_id") == pl.col("email"))
    is_barred = pl.col("opt_out") | is_a_crowd | reach.shows_contacts_of(pl.col("withheld"))
    wanted = ~known.select(is_barred).to_series()
    if reach.form:
        wanted &= without_placeholders(known).select(reach.form.reachable()).to_series()
    return _by_key(identity, wanted)


@lru_cache(maxsize=8)
def _persons(identity: Path) -> NDArray[np.int64]:
    return _by_key(identity, read_identity(identity)["person"].cast(pl.Int64), missing=-1)


@lru_cache(maxsize=8)
def _has_several_ids(identity: Path) -> NDArray[np.bool_]:
    known = read_identity(identity)
    later = known.filter(pl.col("person") != pl.col("key"))["person"]
    return _by_key(identity, known["person"].is_in(later.implode()))


def persons_of(people: pl.DataFrame, identity: Path) -> pl.Series:
    """Null for those who were forgotten."""
    return pl.Series("person", _of(people, _persons(identity))).cast(pl.UInt32, strict=False)


def contactable(people: pl.DataFrame, identity: Path, reach: Reach = BY_ID) -> pl.DataFrame:
    """Each person's first row, of those who may be in such a file."""
    people = people.filter(_of(people, _is_contactable(identity, reach)))
    places = np.flatnonzero(_of(people, _has_several_ids(identity)))
    is_first = np.ones(people.height, bool)
    is_first[places] = persons_of(people[places], identity).is_first_distinct().to_numpy()
    return people.filter(is_first)


def apart_from(people: pl.DataFrame, others: pl.DataFrame, identity: Path, reach: Reach = BY_ID) -> pl.DataFrame:
    """Less the persons among `others`, and less anyone by whose details the file would name one of those."""
    if others.is_empty():
        return people
    standing = read_standing(identity)
    persons = persons_of(others, identity).drop_nulls().implode()
    theirs = standing.shared.filter(pl.col("person").is_in(persons))
    sharing = standing.shared.filter("is_current").join(theirs, on="detail", how="semi")
    is_named = pl.col("person").is_in(persons) | pl.col("person").is_in(sharing.filter(kind=EMAIL)["person"].implode())
    is_named |= reach.shows_contacts_of(pl.col("person").is_in(sharing["person"].implode()))
    return people.filter(~_of(people, _by_key(identity, standing.people.select(is_named).to_series())))


@lru_cache(maxsize=4096)
def count_opted_out(members: Path, identity: Path) -> int:
    known = read_identity(identity)
    if not known["opt_out"].any():
        return 0
    return int(_of(read_keys([members]), _by_key(identity, known["opt_out"])).sum())


def read_keys(files: Iterable[Path]) -> pl.DataFrame:
    keys = [pl.read_parquet(file, columns=["key"], glob=False) for file in files]
    return pl.concat([pl.DataFrame(schema={"key": pl.UInt32}), *keys])


def digest_of(*tables: pl.DataFrame) -> str:
    """Of every cell, in order. Another release of polars may give another, which costs one more export."""
    digest = hashlib.sha256()
    for rows in tables:
        digest.update(f"{rows.schema} {rows.height}".encode())
        digest.update(rows.hash_rows().to_numpy().tobytes())
    return digest.hexdigest()


def write_ranking(
    out: Path, keys: NDArray[np.uint32], scores: NDArray[np.float32], more: Iterable[pl.Series] = ()
) -> None:
    """`more` are further columns, of those in `FIGURES`."""
    # Keys in no order hardly compress, and trying is slow.
    pl.DataFrame({"key": keys, "score": scores}).with_columns(*more).write_parquet(
        out / "ranking.parquet", compression="uncompressed"
    )


def write_left_out(out: Path, excluded: pl.DataFrame, seed: pl.DataFrame | None = None) -> None:
    """Their other ids are left out when the ranking is read, by who is one person then."""
    excluded.select("key").write_parquet(out / EXCLUDED)
    (excluded.clear() if seed is None else seed).select("key").write_parquet(out / SEED)


@dataclass(frozen=True)
class Ranking:
    """A stored ranking as an identity table leaves it. `left_out` are the files of its seed and its exclusions."""

    folder: Path
    identity: Path
    left_out: tuple[Path, ...] = ()

    def listed(self, file: str) -> pl.DataFrame:
        """Those rows of one of its files that may be listed."""
        rows = apart_from(pl.read_parquet(self.folder / file), read_keys(self.left_out), self.identity)
        return contactable(rows, self.identity)


@lru_cache(maxsize=4)
def ranked(ranking: Ranking) -> pl.DataFrame:
    return ranking.listed("ranking.parquet").with_row_index("rank", 1)


@lru_cache(maxsize=4096)
def glance(ranking: Ranking, size: Size) -> tuple[int, pl.DataFrame]:
    """All that a page needs of a ranking: its length, and a copy of its first rows. A tier's are its own."""
    rows = ranked(ranking)
    first = rows.slice(size.start_of(rows.height), PREVIEW)
    return rows.height, pl.DataFrame(first.rows(), rows.schema, orient="row")


def cut(ranking: pl.DataFrame, size: Size) -> pl.DataFrame:
    return ranking[size.start_of(ranking.height) : size.of(ranking.height)]

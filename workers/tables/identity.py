"""The identity table: the only place for ids and contact details. All else holds its integer `key`."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from pathlib import Path

import polars as pl

from workers.manifest import read_manifest, write_manifest
from workers.reading.contacts import EMAIL
from workers.tables.refusals import LEDGER, UNRECORDED, entries, standing_refusals

IDENTITY, ANSWERS = "identity.parquet", "answers.parquet"
SCHEMA = pl.Schema(
    {
        "key": pl.UInt32,
        **dict.fromkeys(("user_id", "email", "phone"), pl.String),
        "opt_out": pl.Boolean,
        # Opted out by an upload of its own, which no table can take back.
        "blocked": pl.Boolean,
        # The shop's own id of someone who goes by their e-mail, for files that may come with only that.
        "other_id": pl.String,
    }
)


@dataclass(frozen=True)
class Identity:
    people: pl.DataFrame
    # A forgotten person's key is never given out again.
    next_key: int = 0
    country: str = ""
    # Keyed hashes of the ids and contact details of those who were forgotten.
    forgotten: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.Binary))
    secret: str = field(default_factory=secrets.token_hex)
    ledger: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=LEDGER))

    @classmethod
    def read(cls, folder: Path | None) -> "Identity":
        if not folder:
            return cls(pl.DataFrame(schema=SCHEMA))
        forgotten, secret = pl.read_parquet(folder / "forgotten.parquet")["mark"], (folder / "secret").read_text()
        people = pl.concat([pl.DataFrame(schema=SCHEMA), read_identity(folder)], how="diagonal")
        if (folder / ANSWERS).exists():
            ledger = pl.read_parquet(folder / ANSWERS)
        else:
            ledger = entries(
                people.filter("opt_out", blocked=False)["key"], UNRECORDED, "refused", datetime(1970, 1, 1)
            )
        return cls(people, forgotten=forgotten, secret=secret, ledger=ledger, **read_manifest(folder))

    def write(self, folder: Path, people: pl.DataFrame) -> None:
        folder.mkdir()
        people.write_parquet(folder / IDENTITY)
        self.ledger.join(people, on="key", how="semi").write_parquet(folder / ANSWERS)
        self.forgotten.to_frame("mark").write_parquet(folder / "forgotten.parquet")
        (folder / "secret").write_text(self.secret)
        next_key = max(self.next_key, people["key"][-1] + 1 if people.height else 0)
        write_manifest(folder, {"next_key": next_key, "country": self.country})

    def marks(self, details: pl.Series) -> pl.Series:
        key = self.secret.encode()
        return pl.Series([d and hmac.digest(key, d.encode(), "sha256") for d in details.to_list()], dtype=pl.Binary)

    def is_forgotten(self, details: pl.Series) -> pl.Series:
        if self.forgotten.is_empty():
            return pl.repeat(False, len(details), eager=True)
        return self.marks(details).is_in(self.forgotten.implode()).fill_null(False)


@lru_cache(maxsize=4)
def read_identity(folder: Path) -> pl.DataFrame:
    return pl.read_parquet(folder / IDENTITY, glob=False).rechunk()


def hash_order(ids: pl.Series) -> pl.Series:
    """The places of the ids, in an order that owes nothing to a file's rows or to how ids are handed out."""
    digests = [hashlib.blake2b(user_id, digest_size=12).digest() for user_id in ids.cast(pl.Binary).to_list()]
    return pl.Series(digests, dtype=pl.Binary).arg_sort()


def forgotten_ids(known: Identity, ids: pl.Series, contacts: list[pl.DataFrame]) -> pl.Series:
    """Ids that were forgotten, and ids that come with a forgotten e-mail or phone."""
    found = [ids.filter(known.is_forgotten(ids))]
    for rows in contacts:
        if "email" in rows.columns:
            found.append(rows["user_id"].filter(known.is_forgotten(rows["email"])))
        if "phone" in rows.columns:  # It may be a household's, so someone who is a user already stays one.
            sharing = rows["user_id"].filter(known.is_forgotten(rows["phone"]))
            found.append(sharing.filter(~sharing.is_in(known.people["user_id"].implode())))
    return pl.concat(found).unique()


def without_forgotten_details(known: Identity, texts: pl.Series) -> pl.Series:
    if known.forgotten.is_empty():
        return texts
    written = texts.str.extract_all(r"[\w.+-]+@[\w-]+(\.[\w-]+)+|\+\d{7,15}").explode().drop_nulls().unique()
    details = written.filter(known.is_forgotten(written.str.to_lowercase()))
    return texts.str.replace_many(details.to_list(), [""]) if len(details) else texts


def extend_identity(known: Identity, ids: pl.Series, contacts: list[pl.DataFrame], partial: bool) -> pl.DataFrame:
    """Give new ids new keys. People who have left keep theirs, since older audiences hold them.

    Of a user's `contacts`, the last count. Unless they are `partial`, a detail that they all leave blank is cleared.
    """
    new_ids = ids.filter(~ids.is_in(known.people["user_id"].implode()))
    new = new_ids.gather(hash_order(new_ids)).to_frame("user_id")
    identity = pl.concat([known.people, new.with_row_index("key", known.next_key)], how="diagonal")
    if contacts:
        stated = pl.concat(contacts, how="diagonal").group_by("user_id").agg(pl.all().last(ignore_nulls=True))
        identity = identity.update(stated, on="user_id", include_nulls=not partial)
    own_address = pl.when(pl.col("user_id").str.contains(EMAIL)).then("user_id")
    identity = identity.with_columns(
        pl.col("opt_out", "blocked").fill_null(False), email=pl.coalesce("email", own_address)
    )
    return identity.sort("key")


def persons(people: pl.DataFrame) -> pl.DataFrame:
    """For each `key`, its `person`: an opt-out is the address's, under whichever id it comes back."""
    first = pl.when(pl.col("email").is_null()).then("key").otherwise(pl.min("key").over("email"))
    return people.select("key", person=first)


def with_opt_outs(people: pl.DataFrame, ledger: pl.DataFrame) -> pl.DataFrame:
    person = persons(people)
    refusers = standing_refusals(ledger, person)["person"]
    blocked = person["person"].is_in(person.filter(people["blocked"])["person"].implode())
    return people.with_columns(blocked=blocked, opt_out=blocked | person["person"].is_in(refusers.implode()))

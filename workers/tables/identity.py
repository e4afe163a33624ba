"""The identity table: the only place for ids and contact details. All else holds its integer `key`."""

import hashlib
import hmac
import re
import secrets
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import polars as pl

from workers.manifest import read_manifest, write_manifest
from workers.reading.consent import consent_columns, read_opt_outs
from workers.reading.contacts import COUNTRY_HEADER, EMAIL, local_country, parse_emails, parse_phones
from workers.reading.layout import counted
from workers.reading.table import Table
from workers.reading.values import looked_up

IDENTITY = "identity.parquet"
SCHEMA = pl.Schema(
    {
        "key": pl.UInt32,
        **dict.fromkeys(("user_id", "email", "phone"), pl.String),
        "opt_out": pl.Boolean,
        # Opted out by an upload of its own, which no table can take back.
        "blocked": pl.Boolean,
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

    @classmethod
    def read(cls, folder: Path | None) -> "Identity":
        if not folder:
            return cls(pl.DataFrame(schema=SCHEMA))
        forgotten, secret = pl.read_parquet(folder / "forgotten.parquet")["mark"], (folder / "secret").read_text()
        return cls(read_identity(folder), forgotten=forgotten, secret=secret, **read_manifest(folder))

    def write(self, folder: Path, people: pl.DataFrame) -> None:
        folder.mkdir()
        people.write_parquet(folder / IDENTITY)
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


def in_hash_order(ids: pl.Series) -> pl.Series:
    """An order that owes nothing to a file's rows or to how ids are handed out."""
    digests = [hashlib.blake2b(user_id.encode(), digest_size=12).digest() for user_id in ids.to_list()]
    return ids.gather(pl.Series(digests, dtype=pl.Binary).arg_sort())


def take_contacts(users: Table) -> pl.DataFrame:
    """Move contact details and consent out of the users table, a row per user."""
    meanings = consent_columns(users.rows.select("user_id", *users.extras), users.recipe)
    opted_out, notes = read_opt_outs(users.rows, meanings)
    contacts = users.rows.select("user_id", opted_out)
    users.rows, users.extras = users.rows.drop(meanings), [name for name in users.extras if name not in meanings]
    users.notes += notes
    for name in [column for column in ("email", "phone") if column in users.rows.columns]:
        cells = users.rows[name]
        if name == "email":
            parsed = parse_emails(cells)
        else:
            countries = next((users.rows[extra] for extra in users.extras if re.search(COUNTRY_HEADER, extra)), None)
            parsed = parse_phones(cells, users.recipe.country or local_country(parse_phones(cells, None)), countries)
        if unreadable := cells.count() - parsed.count():
            users.notes.append(f"{counted(unreadable, 'cell')} of {name} unreadable, and taken as missing")
        contacts = contacts.with_columns(parsed)
        users.leave_out(name, "kept for matching and exports, never a feature")
    return _per_user(contacts)


def _per_user(contacts: pl.DataFrame) -> pl.DataFrame:
    return contacts.group_by("user_id").agg(pl.max("opt_out"), pl.exclude("user_id", "opt_out").drop_nulls().last())


def ids_by_email(sources: list[pl.DataFrame]) -> pl.DataFrame:
    """Each address that belongs to exactly one user with an id of their own. A later source outranks an earlier."""
    found = [pl.DataFrame(schema={"email": pl.String, "user_id": pl.String})]
    for source in [source for source in sources if "email" in source.columns]:
        with_id = source.filter(pl.col("email") != pl.col("user_id")).select("email", "user_id")
        found.append(with_id.unique("email", keep="none"))
    return pl.concat(found).unique("email", keep="last")


def under_own_ids(rows: pl.DataFrame, columns: list[str], aliases: pl.DataFrame) -> pl.DataFrame:
    """A guest, or a row that has only an address, is the customer whose address that is."""
    addressed = [rows[name] for name in columns if rows[name].str.contains("@", literal=True).any()]
    return rows.with_columns(looked_up(ids, aliases["email"], aliases["user_id"]).fill_null(ids) for ids in addressed)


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
    """Give new ids new keys. People who have left keep theirs, since older audiences hold them."""
    new = in_hash_order(ids.filter(~ids.is_in(known.people["user_id"].implode()))).to_frame("user_id")
    identity = pl.concat([known.people, new.with_row_index("key", known.next_key)], how="diagonal")
    stated = (
        _per_user(pl.concat(contacts, how="diagonal")) if contacts else identity.select("user_id", "opt_out").clear()
    )
    # An address that a whole table leaves blank is cleared, but an opt-out stands until a file says otherwise.
    identity = identity.update(stated.drop("opt_out"), on="user_id", include_nulls=not partial)
    own_address = pl.when(pl.col("user_id").str.contains(EMAIL)).then("user_id")
    identity = identity.with_columns(email=pl.coalesce("email", own_address))
    identity = identity.join(stated.select("user_id", said="opt_out"), on="user_id", how="left")

    def by_address(column: str) -> pl.Expr:
        """An opt-out is the person's, under whichever id they come back."""
        return pl.when(pl.col("email").is_null()).then(column).otherwise(pl.max(column).over("email"))

    blocked = by_address("blocked").fill_null(False)
    opt_out = blocked | pl.coalesce(by_address("said"), by_address("opt_out"), False)
    return identity.with_columns(opt_out=opt_out, blocked=blocked).drop("said").sort("key")

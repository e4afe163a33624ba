"""The identity table: the only place for ids and contact details. All else holds its integer `key`."""

import hashlib
import re
from pathlib import Path

import polars as pl

from workers.manifest import write_manifest
from workers.tables.consent import consent_columns, read_opt_outs
from workers.tables.contacts import COUNTRY_HEADER, EMAIL, local_country, parse_emails, parse_phones
from workers.tables.layout import counted
from workers.tables.table import Table

IDENTITY = "identity.parquet"
SCHEMA = pl.Schema(
    {"key": pl.UInt32, "user_id": pl.String, "email": pl.String, "phone": pl.String, "opt_out": pl.Boolean}
)


def read_identity(folder: Path | None) -> pl.DataFrame:
    return pl.read_parquet(folder / IDENTITY) if folder else pl.DataFrame(schema=SCHEMA)


def in_hash_order(ids: pl.Series) -> pl.Series:
    """An order that owes nothing to a file's rows or to how ids are handed out."""
    digests = [hashlib.blake2b(user_id.encode(), digest_size=12).digest() for user_id in ids.to_list()]
    return ids.gather(pl.Series(digests, dtype=pl.Binary).arg_sort())


def write_identity(folder: Path, people: pl.DataFrame, country: str) -> None:
    folder.mkdir()
    people.write_parquet(folder / IDENTITY)
    write_manifest(folder, {"people": people.height, "country": country})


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
    return rows.with_columns(pl.col(name).replace(aliases["email"], aliases["user_id"]) for name in columns)


def extend_identity(known: pl.DataFrame, ids: pl.Series, contacts: list[pl.DataFrame], partial: bool) -> pl.DataFrame:
    """Give new ids new keys. People who have left keep theirs, since older audiences hold them."""
    new = in_hash_order(ids.filter(~ids.is_in(known["user_id"].implode()))).to_frame("user_id")
    first_key = known["key"][-1] + 1 if known.height else 0
    identity = pl.concat([known, new.with_row_index("key", first_key)], how="diagonal")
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

    return (
        identity.with_columns(opt_out=pl.coalesce(by_address("said"), by_address("opt_out"), False))
        .drop("said")
        .sort("key")
    )

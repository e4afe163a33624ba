"""The stage that erases people: from the identity table, and from every version's rows."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from workers.errors import BadInput
from workers.manifest import Summary, read_manifest, write_manifest
from workers.reading.contacts import local_country, parse_emails, parse_phones
from workers.reading.schema import TABLES
from workers.tables.directory import as_stored
from workers.tables.identity import Identity, without_forgotten_details
from workers.tables.version import MEMBERS, digest_of

# A shorter id, such as 7, would be found in text that has nothing to do with its owner.
MIN_TELLING = 5


def erase(out: Path, file: Path, identity: Path, versions: list[Path], visitors: Sequence[str] = ()) -> Summary:
    """`file` has an id, e-mail or phone on each line. They are taken exactly: erasure must never guess.

    `visitors` are the lines that the live logs know, users or not.
    """
    known = Identity.read(identity)
    people, lines = known.people, file.read_text("utf-8").splitlines()
    given = pl.Series([line.strip() for line in lines if line.strip()], dtype=pl.String)
    country = known.country or local_country(people["phone"].drop_nulls())
    emails, is_id = parse_emails(given).drop_nulls(), given.is_in(people["user_id"].implode())
    phones = parse_phones(given.filter(~is_id), country).drop_nulls()
    named = pl.any_horizontal(
        pl.col(column).is_in(values.implode()).fill_null(False)
        for column, values in {"user_id": given, "email": emails, "phone": phones}.items()
    )
    gone = people.filter(named | (pl.col("email").is_not_null() & named.any().over("email")))
    logged = pl.Series([as_stored(visitor) for visitor in visitors], dtype=pl.String)
    if gone.is_empty() and emails.is_empty() and logged.is_empty():
        raise BadInput("No user has that id or phone, so nothing was erased.")
    found = [given.is_in(gone["user_id"].implode()), parse_emails(given).is_in(gone["email"].implode())]
    understood = (
        given.is_in(logged.implode())
        | found[0]
        | found[1]
        | parse_phones(given, country).is_in(gone["phone"].implode())
    )
    return {
        **_erase(out, known, gone, pl.concat([emails, logged]), versions),
        "unknown": int((~understood.fill_null(False)).sum()),
    }


def erase_marked(out: Path, marks: Path, identity: Path, versions: list[Path]) -> Summary:
    """Those whom these keyed hashes name. Not by phone, which may be a household's."""
    known = replace(Identity.read(identity), forgotten=pl.read_parquet(marks)["mark"])
    gone = known.people.filter(known.is_forgotten(known.people["user_id"]) | known.is_forgotten(known.people["email"]))
    return _erase(out, known, gone, pl.Series(dtype=pl.String), versions)


def _erase(out: Path, known: Identity, gone: pl.DataFrame, others: pl.Series, versions: list[Path]) -> Summary:
    details = pl.concat([gone["user_id"], gone["email"], gone["phone"], gone["other_id"], others]).drop_nulls().unique()
    marked = replace(known, forgotten=pl.concat([known.forgotten, known.marks(details)]).unique().sort())
    marked.write(out / "identity", known.people.join(gone, on="key", how="anti", maintain_order="left"))
    longest_first = sorted(details, key=len, reverse=True)
    telling = "|".join(re.escape(detail.lstrip("+")) for detail in longest_first if len(detail) >= MIN_TELLING)
    pattern = rf"(?i)\b({telling})\b" if telling else None
    for number, version in enumerate(versions):
        _erase_from(version, out / f"version-{number}", gone["key"], pattern, marked)
    # The pattern is for the job's own records; this folder is never stored.
    return {"people": gone.height, "pattern": pattern}


def _erase_from(version: Path, out: Path, keys: pl.Series, pattern: str | None, marked: Identity) -> None:
    out.mkdir()
    summary = read_manifest(version)
    for name, table in summary["tables"].items():
        rows, path = pl.read_parquet(version / f"{name}.parquet"), out / f"{name}.parquet"
        rows = rows.filter(True, *(~pl.col(column).is_in(keys.implode()) for column in TABLES[name].user_columns))
        if name == "posts":  # Other people may have written their address.
            texts = rows["text"].str.replace_all(pattern, "") if pattern else rows["text"]
            rows = rows.with_columns(without_forgotten_details(marked, texts))
        rows.write_parquet(path)
        table.update(rows=rows.height, digest=digest_of(path))
    members = pl.read_parquet(version / MEMBERS).filter(~pl.col("key").is_in(keys.implode()))
    members.write_parquet(out / MEMBERS)
    write_manifest(out, {**summary, "users": members.height, "members_digest": digest_of(out / MEMBERS)})

"""The stage that erases people: from the identity table, from every version's rows, and from what exports have sent."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from workers.core.errors import BadInput
from workers.core.manifest import read_manifest, write_manifest
from workers.exports.formats import FORMATS
from workers.exports.sent import SENT, read_sent
from workers.privacy.named import Named
from workers.privacy.stages import ERASE, ERASE_MARKED, EraseInput, EraseMarkedInput, EraseResult, Holdings
from workers.reading.layout import counted
from workers.reading.schema import TABLES
from workers.universe.absent import Absent
from workers.universe.directory import as_stored
from workers.universe.identity import Identity
from workers.universe.marks import EMAIL, IF_FORGOTTEN
from workers.universe.mentions import Mentions, as_dialled, without_forgotten_in_profiles
from workers.universe.persons import without_placeholders
from workers.universe.refusals import FORGOTTEN, entries, now
from workers.universe.version import MEMBERS, digest_of

# For the job's own records. Its folder is never stored.
ERASED = "details.parquet"


@ERASE.implement
def erase(out: Path, given: EraseInput) -> EraseResult:
    known = Identity.read(given.holdings.identity)
    named = Named.by(given.file.read_text("utf-8").splitlines(), known)
    if len(named.wide) and named.count != given.confirmed:
        line = named.wide[0]
        raise BadInput(
            f"Line {line:,} reaches {named.users.filter(line=line).height:,} users, who may be different people, so "
            f"nothing was erased. See who they are, and then confirm all {counted(named.count, 'user')}."
        )
    gone = known.people.join(named.users, on="key", how="semi")
    logged = pl.Series([as_stored(visitor) for visitor in given.visitors], dtype=pl.String)
    strangers = named.identifiers.join(named.users, on="line", how="anti")
    emails = strangers.filter(kind=EMAIL)["value"]
    if gone.is_empty() and emails.is_empty() and logged.is_empty():
        raise BadInput("No user has that id or phone, so nothing was erased.")
    unknown = strangers.filter(~pl.col("value").is_in(logged.implode()).any().over("line"))["line"].n_unique()
    _erase(out, known, gone, pl.concat([emails, logged]), given.holdings)
    return {"people": gone.height, "unknown": unknown}


@ERASE_MARKED.implement
def erase_marked(out: Path, given: EraseMarkedInput) -> EraseResult:
    """Those whom these keyed hashes name. Not by phone, which may be a household's, nor by a placeholder."""
    known = replace(Identity.read(given.holdings.identity), forgotten=pl.read_parquet(given.marks)["mark"])
    people = without_placeholders(known.people)
    gone = known.people.filter(known.is_forgotten(people["user_id"]) | known.is_forgotten(people["email"]))
    _erase(out, known, gone, pl.Series(dtype=pl.String), given.holdings)
    return {"people": gone.height, "unknown": 0}


def _erase(out: Path, known: Identity, gone: pl.DataFrame, others: pl.Series, holdings: Holdings) -> None:
    own = without_placeholders(gone)
    details = pl.concat([*own.select("user_id", "email", "phone", "other_id"), others]).drop_nulls().unique()
    left = _without(known, gone, details)
    mentions = Mentions(left, details)
    replace(left, ledger=left.ledger.with_columns(mentions.blanked(left.ledger["source"]))).write(out / "identity")
    for number, version in enumerate(holdings.versions):
        _erase_from_version(version, out / f"version-{number}", gone["key"], mentions)
    for number, delivery in enumerate(holdings.deliveries):
        _erase_from_delivery(out, number, gone["key"], details, delivery.folder, delivery.format)
    details.to_frame("detail").write_parquet(out / ERASED)


def _without(known: Identity, gone: pl.DataFrame, details: pl.Series) -> Identity:
    """Their refusals stay in the ledger, and so does whatever keeps their details out of files."""
    people = known.people.join(gone, on="key", how="anti", maintain_order="left")
    theirs = pl.col("holder").is_in(gone["key"].cast(pl.UInt64).implode())
    former = known.marks.filter(theirs, kind=IF_FORGOTTEN)["mark"]
    if not former.is_empty():  # An address that was once theirs may be somebody else's now.
        in_use = known.hashes(pl.concat([people["user_id"], people["email"]]))
        former = former.filter(~former.is_in(in_use.implode()))
    dialled = as_dialled(without_placeholders(gone)["phone"].drop_nulls())
    forgotten = pl.concat([known.forgotten, known.hashes(details), known.hashes(dialled), former]).unique().sort()

    absent = Absent.of_users(known, gone)
    erasures = entries(absent.marks["holder"].unique(), FORGOTTEN, "refused", now())
    absent = replace(absent, ledger=pl.concat([absent.ledger, erasures]))
    return absent.added_to(replace(known, people=people, forgotten=forgotten))


def _erase_from_version(version: Path, out: Path, keys: pl.Series, mentions: Mentions) -> None:
    out.mkdir()
    summary = read_manifest(version)
    for name, table in summary["tables"].items():
        path = out / f"{name}.parquet"
        rows = pl.read_parquet(version / path.name)
        rows = rows.filter(True, *(~pl.col(column).is_in(keys.implode()) for column in TABLES[name].user_columns))
        if name == "posts":  # Other people may have written their address.
            rows = rows.with_columns(mentions.removed(rows["text"]))
        if name == "users":
            rows = without_forgotten_in_profiles(mentions.known, rows)
        rows.write_parquet(path)
        table.update(rows=rows.height, digest=digest_of(path))
    members = pl.read_parquet(version / MEMBERS).filter(~pl.col("key").is_in(keys.implode()))
    members.write_parquet(out / MEMBERS)
    placeholders = summary.get("receipt", {}).get("placeholders", {})
    for detail in mentions.details.filter(mentions.details.is_in(list(placeholders))):
        del placeholders[detail]
    write_manifest(out, {**summary, "users": members.height, "members_digest": digest_of(out / MEMBERS)})


def _erase_from_delivery(out: Path, number: int, keys: pl.Series, details: pl.Series, folder: Path, form: str) -> None:
    """Where it held any of them, the folders `sent-N` and, for an ad platform, `forgotten-N` with their hashes."""
    rows = read_sent([folder])
    is_theirs = pl.col("key").is_in(keys.implode()) | pl.col("email").is_in(details.implode()).fill_null(False)
    if (theirs := rows.filter(is_theirs)).is_empty():
        return
    parts = {"sent": rows.filter(~is_theirs)}
    if spell := FORMATS[form].spell:
        parts["forgotten"] = spell(theirs)
    for name, part in parts.items():
        (path := out / f"{name}-{number}").mkdir()
        part.write_parquet(path / SENT)
        write_manifest(path, {})

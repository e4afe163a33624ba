"""Who stands refused, and why: the ledger's entries, followed to every user whom they cover."""

from dataclasses import dataclass

import polars as pl

from workers.universe.marks import (
    CONTACTS,
    EMAIL,
    HASH,
    ID,
    IS_ABSENT,
    IS_ALIKE,
    MAILBOX,
    PHONE,
    SPELLINGS,
    marked,
    spellings,
)
from workers.universe.persons import with_persons
from workers.universe.refusals import FORGOTTEN, standing_refusals

REASON = ("role", "column", "source", "since")


@dataclass(frozen=True)
class Standing:
    """All that follows from an identity's users, marks and ledger."""

    # With `person`, `opt_out`, and `withheld`: they share a detail with someone who refused or was forgotten.
    people: pl.DataFrame
    # Each `detail` that more than one `person` has had, with its `kind` and whether it `is_current`.
    shared: pl.DataFrame
    # For each `person` who is opted out, each REASON, and whether it `is_own` or came by an address in common.
    reasons: pl.DataFrame
    # Each `key`'s former details that no platform may keep, by their `mark`.
    barred: pl.DataFrame


def settle(people: pl.DataFrame, marks: pl.DataFrame, ledger: pl.DataFrame, secret: str) -> Standing:
    people = with_persons(people)
    held = _held(people, marks, secret)
    contacts = held.filter(pl.col("kind").is_in(CONTACTS), ~pl.col("is_placeholder"))
    shared = _shared(contacts)

    claims = _claims(marks, held)
    of_absent = refusals_of_absent(ledger)
    own = people.select("person", holder=pl.col("key").cast(pl.UInt64))
    entries = [
        ledger.join(own, on="holder"),
        of_absent.drop("person").join(claims.drop("kind").unique(), on="holder"),
        # Consent, unlike a refusal, must never pass to someone else who has had the address.
        ledger.filter(meaning="agreed").join(claims.filter(kind=ID).drop("kind"), on="holder"),
    ]
    refusals = standing_refusals(pl.concat(entries))
    reasons = _with_addresses_in_common(refusals, people, shared)
    is_refuser = pl.col("person").is_in(reasons["person"].implode())

    # One who turned out to be a user refuses for as long as that user does.
    refusing = [
        of_absent.join(claims, on="holder", how="anti"),
        refusals.filter(IS_ABSENT),
        ledger.filter(role=FORGOTTEN),
    ]
    absent = marks.join(pl.concat(rows.select("holder") for rows in refusing), on="holder", how="semi")
    barred = pl.concat([absent["mark"], contacts.filter(is_refuser)["mark"]])
    touched = contacts.filter(pl.col("mark").is_in(barred.implode()))
    is_withheld = pl.col("key").is_in(touched.filter("is_current")["key"].implode())
    return Standing(
        people.with_columns(opt_out=is_refuser, withheld=is_withheld),
        shared,
        reasons,
        touched.filter(~pl.col("is_current"), ~is_refuser).select("key", "mark"),
    )


def refusals_of_absent(ledger: pl.DataFrame) -> pl.DataFrame:
    return standing_refusals(ledger.filter(IS_ABSENT, pl.col("role") != FORGOTTEN).with_columns(person="holder"))


def claimed_refusals(people: pl.DataFrame, marks: pl.DataFrame, ledger: pl.DataFrame, secret: str) -> pl.DataFrame:
    """Entries of absent holders who turned out to be users, as those users' own. `people` are settled."""
    of_absent = refusals_of_absent(ledger).drop("person")
    if of_absent.is_empty():
        return of_absent
    claims = _claims(marks, _held(people.filter("opt_out"), marks, secret)).select("person", "holder").unique()
    claimed = of_absent.join(claims, on="holder").join(people.select("person", "key"), on="person")
    return claimed.with_columns(holder=pl.col("key").cast(pl.UInt64)).select(ledger.columns)


def _held(people: pl.DataFrame, marks: pl.DataFrame, secret: str) -> pl.DataFrame:
    """The marks of the identifiers that users have and have had. Hashing is slow, so only those that could matter."""
    if marks.is_empty():
        current = spellings(people, [MAILBOX, PHONE]).filter(pl.col("value").is_duplicated())
    else:
        claimed = set(marks.filter(IS_ABSENT, "claims")["kind"].unique())
        current = spellings(people, [kind for kind in SPELLINGS if kind in (*CONTACTS, *claimed) or HASH in claimed])
        # An id that is an address is one of its user's, though their e-mail column has another.
        by_address = people.filter(
            pl.col("user_id").str.contains("@", literal=True), pl.col("user_id") != pl.col("email")
        )
        current = pl.concat([current, spellings(by_address.select("key", email="user_id"), [EMAIL, MAILBOX])])
    former = marks.filter(~IS_ABSENT).select(pl.col("holder").cast(pl.UInt32).alias("key"), "kind", "mark")
    held = pl.concat([marked(secret, current).with_columns(is_current=True), former.with_columns(is_current=False)])
    held = held.join(people.select("key", "person", "email_is_placeholder", "phone_is_placeholder"), on="key")
    is_placeholder = pl.when(kind=PHONE).then("phone_is_placeholder").otherwise("email_is_placeholder")
    placeholders = held.filter("is_current", pl.col("kind").is_in(CONTACTS), is_placeholder)["mark"]
    return held.select(
        "key", "person", "kind", "mark", "is_current", is_placeholder=pl.col("mark").is_in(placeholders.implode())
    )


def _shared(contacts: pl.DataFrame) -> pl.DataFrame:
    rows = contacts.filter(pl.col("mark").is_duplicated())
    rows = rows.group_by("person", "kind", "mark").agg(pl.any("is_current"))
    rows = rows.filter(pl.len().over("kind", "mark") > 1)
    return rows.select("person", "kind", "is_current", detail=pl.struct("kind", "mark").rank("dense"))


def _claims(marks: pl.DataFrame, held: pl.DataFrame) -> pl.DataFrame:
    """Each `person` who turns out to be an absent `holder`, by a mark of this `kind`."""
    pairs = marks.filter(IS_ABSENT, "claims").join(held, on="mark", suffix="_held")
    return pairs.filter(IS_ALIKE).select("person", "holder", "kind").unique()


def _with_addresses_in_common(refusals: pl.DataFrame, people: pl.DataFrame, shared: pl.DataFrame) -> pl.DataFrame:
    """A refusal covers everyone with that address: a placeholder, or one that another person used to have."""
    addresses = shared.filter(kind=EMAIL)
    pairs = addresses.join(addresses, on="detail").filter(pl.col("is_current") | pl.col("is_current_right"))
    by_former = refusals.join(pairs, on="person").select(*REASON, person="person_right")
    crowds = people.filter("email_is_placeholder").select("person", "email")
    first_in_crowd = refusals.join(crowds, on="person").sort("since").unique("email", keep="first")
    by_placeholder = first_in_crowd.drop("person").join(crowds, on="email").select(*REASON, "person")
    others = pl.concat([by_former, by_placeholder]).join(refusals, on="person", how="anti")
    own = refusals.select(*REASON, "person")
    return pl.concat([own.with_columns(is_own=True), others.with_columns(is_own=False)]).unique()

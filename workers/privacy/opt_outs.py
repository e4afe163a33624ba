"""The stage that applies an uploaded list of opt-outs, or takes them back."""

from pathlib import Path

import polars as pl

from workers.privacy.stages import APPLY_OPT_OUTS, OptOutInput, OptOutResult
from workers.seeds.matching import Match, find_list, save_match
from workers.universe.absent import Absent
from workers.universe.identity import Identity
from workers.universe.marks import EMAIL, MAILBOX, MARKS, absent_holder, marked, spellings
from workers.universe.refusals import LISTED, entries, now


@APPLY_OPT_OUTS.implement
def apply_opt_outs(out: Path, given: OptOutInput) -> OptOutResult:
    """Each identifier is remembered, matched or not: its owner must not arrive later as a contactable user."""
    match = find_list(given.file, given.identity)
    save_match(out, match)
    known = Identity.read(given.identity)
    marks = _marks(known.secret, match.identifiers())
    keys = _named_alone(match, known) if given.reverse else match.people["key"]
    holders = pl.concat([keys.cast(pl.UInt64), marks["holder"].unique()])
    new_entries = entries(holders, LISTED, "agreed" if given.reverse else "refused", now(), source=given.file.name)
    standing = Absent(marks, new_entries).added_to(known).write(out / "identity")
    still_out = 0
    if given.reverse:
        still_out = standing.people.filter(pl.col("key").is_in(keys.implode()), "opt_out").height
    return {
        "matched": len(keys) - still_out,
        "unmatched": match.summary["unmatched"],
        "ambiguous": match.people.height - len(keys),
        "still_out": still_out,
    }


def _named_alone(match: Match, known: Identity) -> pl.Series:
    """The keys from rows that name exactly one person.

    A household's phone cannot give consent for any of its members.
    """
    found = match.found.join(known.people.select("key", "person"), on="key")
    return found.filter(pl.n_unique("person").over("row") == 1)["key"].unique()


def _marks(secret: str, identifiers: pl.DataFrame) -> pl.DataFrame:
    """The marks by which a list's identifiers are recognised later.

    Each identifier is a holder of its own, so that the same identifier on a later list of opt-ins finds its refusal.
    """
    claiming = marked(secret, identifiers).with_columns(holder=absent_holder(pl.col("mark")), claims=True)
    emails = claiming.with_columns(email=identifiers["value"]).filter(kind=EMAIL).with_row_index("key")
    mailboxes = marked(secret, spellings(emails.select("key", "email"), [MAILBOX]))
    sharing = mailboxes.join(emails.select("key", "holder"), on="key").with_columns(claims=False)
    return pl.concat(rows.select(MARKS.names()) for rows in (claiming, sharing))

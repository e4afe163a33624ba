"""What an export has sent of each person, so that a removal file can name them in the very same way."""

import hashlib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import polars as pl

from workers.exports.members import Reach
from workers.exports.naming import id_is_a_phone, with_details
from workers.universe.identity import read_secret, read_standing
from workers.universe.marks import CONTACTS, DETAILS, marked, spellings

SENT = "sent.parquet"


def read_sent(folders: Iterable[Path]) -> pl.DataFrame:
    return pl.concat([pl.DataFrame(schema=DETAILS), *(pl.read_parquet(one / SENT, glob=False) for one in folders)])


def not_sent_before(people: pl.DataFrame, identity: Path, reach: Reach, earlier: Iterable[Path]) -> pl.DataFrame:
    """The DETAILS that a file of these people holds, where no earlier one held the same."""
    rows = with_details(people.select("key"), identity)
    if not reach.contacts:
        rows = rows.with_columns(
            email=pl.lit(None, pl.String), phone=pl.when(id_is_a_phone(pl.col("user_id"))).then("phone")
        )
    return rows.join(read_sent(earlier), on=DETAILS.names(), how="anti", nulls_equal=True)


def to_remove(folders: tuple[Path, ...], identity: Path, reach: Reach) -> pl.DataFrame:
    """The rows of those who have refused since, and any other that holds a detail of theirs."""
    standing = read_standing(identity)
    gone = standing.people.filter(pl.col("opt_out") | reach.shows_contacts_of(pl.col("withheld")))
    if gone.is_empty() and standing.barred.is_empty():
        return pl.DataFrame(schema=DETAILS)
    sent = read_sent(folders).with_row_index("row")
    # They have other details now, and those that were sent are a refuser's.
    moved_on = sent.join(standing.barred, on="key", how="semi").with_columns(key="row")
    marks = marked(read_secret(identity), spellings(moved_on, CONTACTS))
    rows = marks.join(standing.barred, on="mark", how="semi")["key"]
    return sent.filter(pl.col("key").is_in(gone["key"].implode()) | pl.col("row").is_in(rows.implode())).drop("row")


@lru_cache(maxsize=4096)
def removals_digest(folders: tuple[Path, ...], identity: Path, reach: Reach) -> str:
    """It changes with whom there is to remove, and is empty for nobody."""
    keys = to_remove(folders, identity, reach)["key"].sort()
    return hashlib.sha256(keys.to_numpy().tobytes()).hexdigest() if len(keys) else ""

"""Who is in an export. People are keys until a file is written, so that a later opt-out still reaches it.

Stored folders never change, so what is worked out from them can be remembered by their paths.
"""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from workers.exports.formats import Format
from workers.exports.size import Size
from workers.reading.contacts import EMAIL, gmail_canonical, sha256
from workers.tables.identity import read_identity

# Ids with e-mails and phones; ids alone; or ids with those that are themselves an e-mail or phone hashed.
Shown = Literal["contacts", "ids", "hashes"]
PREVIEW = 20
FIGURES = ("rank", "score", "value", "lapse_chance", "next_order_due")


@lru_cache(maxsize=32)
def _by_key(identity: Path, opted_out: bool, form: Format | None = None) -> NDArray[np.bool_]:
    """For each key, and one past the last, whether that is so of them and the format can tell of them."""
    known, wanted = read_identity(identity), pl.col("opt_out") == opted_out
    if form:
        # A platform knows only the hashes, which a second account may share with someone who opted out.
        known = known.with_columns(gmail_canonical(known["email"]))
        for name in ("email", "phone"):
            refused = known.filter("opt_out")[name].drop_nulls()
            wanted &= ~pl.col(name).is_in(refused.implode()).fill_null(False)
        wanted &= form.reachable()
    flags = np.zeros(known["key"][-1] + 2 if known.height else 1, bool)
    flags[known["key"].to_numpy()] = known.select(wanted).to_series().to_numpy()
    return flags


def _among(people: pl.DataFrame, flags: NDArray[np.bool_]) -> pl.DataFrame:
    return people.filter(flags.take(people["key"].to_numpy(), mode="clip"))


def contactable(people: pl.DataFrame, identity: Path, form: Format | None = None) -> pl.DataFrame:
    """Those who have not opted out or been forgotten, and of whom the format can tell."""
    return _among(people, _by_key(identity, False, form if form and form.spell else None))


def opted_out(people: pl.DataFrame, identity: Path) -> pl.DataFrame:
    return _among(people, _by_key(identity, True))


@lru_cache(maxsize=4096)
def count_opted_out(members: Path, identity: Path) -> int:
    """Of a file of members, less any control group."""
    if not _by_key(identity, True).any():
        return 0
    people = pl.scan_parquet(members, glob=False).select("key", "^control$").collect()
    sent = people.filter(~pl.col("control").fill_null(False)) if "control" in people.columns else people
    return opted_out(sent, identity).height


def write_ranking(
    out: Path, keys: NDArray[np.uint32], scores: NDArray[np.float32], more: Iterable[pl.Series] = ()
) -> None:
    """`more` are further columns, of those in `FIGURES`."""
    # Keys in no order hardly compress, and trying is slow.
    pl.DataFrame({"key": keys, "score": scores}).with_columns(*more).write_parquet(
        out / "ranking.parquet", compression="uncompressed"
    )


@lru_cache(maxsize=4)
def ranked(expansion: Path, identity: Path) -> pl.DataFrame:
    return contactable(pl.read_parquet(expansion / "ranking.parquet"), identity).with_row_index("rank", 1)


@lru_cache(maxsize=4096)
def glance(expansion: Path, identity: Path, size: Size) -> tuple[int, pl.DataFrame]:
    """All that a page needs of a ranking: its length, and a copy of its first rows. A tier's are its own."""
    ranking = ranked(expansion, identity)
    first = ranking.slice(size.start_of(ranking.height), PREVIEW)
    return ranking.height, pl.DataFrame(first.rows(), ranking.schema, orient="row")


def cut(ranking: pl.DataFrame, size: Size) -> pl.DataFrame:
    return ranking[size.start_of(ranking.height) : size.of(ranking.height)]


def named(people: pl.DataFrame, identity: Path, shown: Shown) -> pl.DataFrame:
    known = read_identity(identity).select("key", "user_id", *([] if shown == "ids" else ["email", "phone"]))
    places = np.searchsorted(known["key"].to_numpy(), people["key"].to_numpy()).clip(max=known.height - 1)
    rows = people.hstack(known[places].rename({"key": "found"})).filter(pl.col("key") == pl.col("found"))
    if shown == "hashes":
        digits = pl.col("user_id").str.replace_all(r"[\s+().-]", "").str.strip_chars_start("0")
        is_phone = (digits.str.len_chars() >= 7) & pl.col("phone").str.ends_with(digits)
        is_contact = pl.col("user_id").str.contains(EMAIL) | is_phone
        contact_ids = rows.select(pl.when(is_contact).then("user_id")).to_series()
        rows = rows.with_columns(sha256(contact_ids).fill_null(rows["user_id"]))
    figures = [name for name in FIGURES if name in people.columns]
    return rows.select("key", "user_id", *figures, *(["email", "phone"] if shown == "contacts" else []))

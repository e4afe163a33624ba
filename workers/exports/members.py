"""Who is in an export. People are keys until a file is written, so that a later opt-out still reaches it."""

from pathlib import Path
from typing import Literal

import polars as pl

from workers.exports.formats import Format
from workers.exports.size import Size
from workers.tables.contacts import EMAIL, gmail_canonical, sha256

# Ids with e-mails and phones; ids alone; or ids with those that are themselves an e-mail or phone hashed.
Shown = Literal["contacts", "ids", "hashes"]


def _identity(folder: Path) -> pl.LazyFrame:
    return pl.scan_parquet(folder / "identity.parquet", glob=False)


def contactable(people: pl.DataFrame, identity: Path, form: Format | None = None) -> pl.DataFrame:
    """Those who have not opted out or been forgotten, and of whom the format can tell."""
    allowed = _identity(identity).filter(~pl.col("opt_out"), form.reachable() if form else True)
    if form and form.spell:
        # A platform knows only the hashes, which a second account may share with someone who opted out.
        known = _identity(identity).select("key", "opt_out", "email", "phone").collect()
        known = known.with_columns(gmail_canonical(known["email"]))
        shared = [pl.col(n).is_not_null() & pl.col("opt_out").any().over(n) for n in ("email", "phone")]
        allowed = allowed.join(known.filter(pl.any_horizontal(shared)).lazy(), on="key", how="anti")
    return people.lazy().join(allowed.select("key"), on="key", how="semi", maintain_order="left").collect()


def opted_out(people: pl.DataFrame, identity: Path) -> pl.DataFrame:
    return people.join(_identity(identity).filter("opt_out").select("key").collect(), on="key", how="semi")


def ranked(expansion: Path, identity: Path) -> pl.DataFrame:
    return contactable(pl.read_parquet(expansion / "ranking.parquet"), identity).with_row_index("rank", 1)


def cut(ranking: pl.DataFrame, size: Size) -> pl.DataFrame:
    return ranking[size.start_of(ranking.height) : size.of(ranking.height)]


def named(people: pl.DataFrame, identity: Path, shown: Shown) -> pl.DataFrame:
    rows = people.lazy().join(_identity(identity), on="key", maintain_order="left").collect()
    if shown == "hashes":
        digits = pl.col("user_id").str.replace_all(r"[\s+().-]", "").str.strip_chars_start("0")
        is_phone = (digits.str.len_chars() >= 7) & pl.col("phone").str.ends_with(digits)
        is_contact = pl.col("user_id").str.contains(EMAIL) | is_phone
        contact_ids = rows.select(pl.when(is_contact).then("user_id")).to_series()
        rows = rows.with_columns(sha256(contact_ids).fill_null(rows["user_id"]))
    figures = [name for name in ("rank", "score", "value") if name in people.columns]
    return rows.select("key", "user_id", *figures, *(["email", "phone"] if shown == "contacts" else []))

"""Who is in an export. People are keys until a file is written, so that a later opt-out still reaches it."""

from pathlib import Path
from typing import Literal

import polars as pl

from workers.exports.formats import Format
from workers.exports.size import Size
from workers.tables.contacts import sha256

# Ids with e-mails and phones; ids alone; or ids with those that are themselves an e-mail or phone hashed.
Shown = Literal["contacts", "ids", "hashes"]


def _identity(folder: Path) -> pl.LazyFrame:
    return pl.scan_parquet(folder / "identity.parquet", glob=False)


def contactable(people: pl.DataFrame, identity: Path, form: Format | None = None) -> pl.DataFrame:
    """Those who have not opted out or been forgotten, and of whom the format can tell."""
    allowed = _identity(identity).filter(~pl.col("opt_out"), form.reachable() if form else True)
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
        is_contact = pl.col("user_id").eq_missing(pl.col("email")) | pl.col("user_id").eq_missing(pl.col("phone"))
        contact_ids = rows.select(pl.when(is_contact).then("user_id")).to_series()
        rows = rows.with_columns(sha256(contact_ids).fill_null(rows["user_id"]))
    figures = [name for name in ("rank", "score", "value") if name in people.columns]
    return rows.select("key", "user_id", *figures, *(["email", "phone"] if shown == "contacts" else []))

"""A ranking joined to today's identity table, so that whoever has opted out by now is left out."""

from pathlib import Path
from typing import Literal

import polars as pl

from workers.exports.size import Size
from workers.tables.contacts import sha256

# Ids with e-mails and phones; ids alone; or ids with those that are themselves an e-mail or phone hashed.
Shown = Literal["contacts", "ids", "hashes"]


def _identity(folder: Path) -> pl.LazyFrame:
    return pl.scan_parquet(folder / "identity.parquet", glob=False)


def _available(ranking: Path, identity: Path) -> pl.LazyFrame:
    reachable = _identity(identity).filter(~pl.col("opt_out")).select("key")
    ranked = pl.scan_parquet(ranking / "ranking.parquet", glob=False)
    return ranked.join(reachable, on="key", how="semi", maintain_order="left")


def count_available(ranking: Path, identity: Path) -> int:
    return _available(ranking, identity).select(pl.len()).collect().item()


def top(ranking: Path, identity: Path, size: Size, shown: Shown) -> pl.DataFrame:
    available = _available(ranking, identity).collect()
    chosen = available.head(size.of(available.height)).with_row_index("rank", 1)
    named = chosen.lazy().join(_identity(identity), on="key", maintain_order="left").collect()
    if shown == "hashes":
        is_contact = pl.col("user_id").eq_missing(pl.col("email")) | pl.col("user_id").eq_missing(pl.col("phone"))
        contact_ids = named.select(pl.when(is_contact).then("user_id")).to_series()
        named = named.with_columns(sha256(contact_ids).fill_null(named["user_id"]))
    return named.select("key", "user_id", "rank", "score", *(["email", "phone"] if shown == "contacts" else []))

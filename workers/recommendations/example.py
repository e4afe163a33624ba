"""Whom the page shows."""

from pathlib import Path

import polars as pl

from workers.exports.members import contactable
from workers.universe.version import earlier_rows


def some_user(version: Path, identity: Path) -> pl.DataFrame:
    """The `key` of a random one who has done something, for a page to show."""
    log = next(rows for name in ("events", "impressions") if (rows := earlier_rows(version, name)).collect_schema())
    return (
        contactable(log.select(key="user_id").head(100_000).unique().collect(), identity)
        .sample(fraction=1, shuffle=True)
        .head(1)
    )

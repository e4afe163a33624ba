"""Whom the page shows."""

from pathlib import Path

import polars as pl

from workers.exports.members import contactable
from workers.tables.directory import as_stored
from workers.tables.identity import read_identity
from workers.tables.version import earlier_rows


def some_user(version: Path, identity: Path) -> pl.DataFrame:
    """The `key` of a random one who has done something, for a page to show."""
    log = next(rows for name in ("events", "impressions") if (rows := earlier_rows(version, name)).collect_schema())
    return (
        contactable(log.select(key="user_id").head(100_000).unique().collect(), identity)
        .sample(fraction=1, shuffle=True)
        .head(1)
    )


def user_called(identity: Path, typed: str, by_email: bool) -> str | None:
    """The id of the user who has this id or else, if `by_email`, this e-mail."""
    columns = ("user_id", "email") if by_email else ("user_id",)
    found = (read_identity(identity).filter(pl.col(column) == as_stored(typed)) for column in columns)
    return next((rows["user_id"][0] for rows in found if rows.height), None)

"""An example user for the recommender's page."""

from pathlib import Path

import polars as pl

from workers.exports.members import contactable
from workers.universe.version import scan_table

MAX_ROWS = 100_000


def some_user(version: Path, identity: Path) -> pl.DataFrame:
    """The `key` of a random user who has an event or an impression, and has not opted out."""
    log = scan_table(version, "events")
    if not log.collect_schema():
        log = scan_table(version, "impressions")
    active = log.select(key="user_id").head(MAX_ROWS).unique().collect()
    return contactable(active, identity).sample(fraction=1, shuffle=True).head(1)

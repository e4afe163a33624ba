"""The stage that runs one encoder."""

import importlib
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl

from workers.encoders.block import save_block
from workers.encoders.shards import ROWS
from workers.manifest import Summary
from workers.privacy.sensitive import withhold
from workers.reading.schema import TABLES
from workers.settings import Settings
from workers.tables.version import MEMBERS, earlier_rows


def run_encoder(
    out: Path,
    name: str,
    version: Path,
    tables: list[str],
    settings: dict[str, Any],
    before: str | None = None,
    shards: Sequence[Path] = (),
    earlier: dict[str, Path] | None = None,
) -> Summary:
    """With `before`, a date, rows from that day on are hidden, and so are those whose time is unknown.

    `shards` stand in for the first of its tables. `earlier` names the tables to take from an earlier version.
    """
    scans = {table: pl.scan_parquet(version / f"{table}.parquet", glob=False) for table in tables}
    members = pl.scan_parquet(version / MEMBERS, glob=False).select(user_id="key")
    for table, source in (earlier or {}).items():
        scans[table] = earlier_rows(source, table).join(members, on="user_id", how="semi", maintain_order="left")
    if shards:
        scans[tables[0]] = pl.scan_parquet([shard / ROWS for shard in shards], glob=False)
    for table, scan in scans.items():
        if before and "timestamp" in TABLES[table].kinds and "timestamp" in scan.collect_schema():
            scans[table] = scan.filter(pl.col("timestamp") < datetime.fromisoformat(before))
    chosen = Settings(**settings)
    scans, withheld = withhold(scans, chosen.policy)
    block = importlib.import_module(f"workers.encoders.{name}").encode(scans, chosen)
    return {**(save_block(out, block) if block else {"users": 0}), "withheld": withheld}

"""The stage that runs one encoder."""

import importlib
from pathlib import Path

import polars as pl

from workers.encoders.block import save_block
from workers.encoders.shards import ROWS
from workers.encoders.stages import ENCODE, BlockResult, EncodeInput
from workers.reading.schema import TABLES
from workers.universe.sensitive.withholding import withhold
from workers.universe.version import MEMBERS, earlier_rows


@ENCODE.implement
def run_encoder(out: Path, given: EncodeInput) -> BlockResult:
    scans = _open_tables(given)
    scans, withheld = withhold(scans, given.settings.policy)
    block = importlib.import_module(f"workers.encoders.{given.encoder}").encode(scans, given.settings)
    result: BlockResult = save_block(out, block) if block else {"users": 0}
    result["withheld"] = withheld
    return result


def _open_tables(given: EncodeInput) -> dict[str, pl.LazyFrame]:
    scans = {name: earlier_rows(table.path, name) for name, table in given.tables.items()}
    if given.members:
        members = pl.scan_parquet(given.members.path / MEMBERS, glob=False).select(user_id="key")
        for name in given.earlier_tables:
            scans[name] = scans[name].join(members, on="user_id", how="semi", maintain_order="left")
    if given.shards:
        main_table = next(iter(given.tables))
        scans[main_table] = pl.scan_parquet([shard / ROWS for shard in given.shards], glob=False)
    for name, scan in scans.items():
        if given.before and "timestamp" in TABLES[name].kinds and "timestamp" in scan.collect_schema():
            scans[name] = scan.filter(pl.col("timestamp") < given.before)
    return scans

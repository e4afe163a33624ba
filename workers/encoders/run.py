"""The stage that runs one encoder."""

import importlib
from pathlib import Path
from typing import Any

import polars as pl

from workers.encoders.block import save_block
from workers.manifest import Summary
from workers.settings import Settings


def run_encoder(out: Path, name: str, version: Path, tables: list[str], settings: dict[str, Any]) -> Summary:
    scans = {table: pl.scan_parquet(version / f"{table}.parquet", glob=False) for table in tables}
    block = importlib.import_module(f"workers.encoders.{name}").encode(scans, Settings(**settings))
    return save_block(out, block) if block else {"users": 0}

"""A version's tables, as rankers, predictions and recommendations may use them."""

from pathlib import Path

import polars as pl

from workers.universe.sensitive.policy import Policy
from workers.universe.sensitive.withholding import usable_tables

Tables = dict[str, pl.LazyFrame]


def open_tables(version: Path, policy: Policy) -> Tables:
    """Without what looks sensitive, and without events whose time is unknown: they may lie in anyone's future."""
    tables = usable_tables(version, ("users", "items", "events", "impressions"), policy)
    if "events" in tables and "timestamp" not in tables["events"].collect_schema():
        del tables["events"]
    return {name: rows.drop_nulls("timestamp") if name == "events" else rows for name, rows in tables.items()}


def as_category(value: object) -> str:
    """One spelling, whether it came from a table, a file of candidates or JSON."""
    return "" if value is None else str(value).strip().lower().removesuffix(".0")


def as_numbers(column: pl.Series) -> pl.Series:
    """Dates as days, and every magnitude on a log scale."""
    if column.dtype.is_temporal():
        return column.dt.epoch("d").cast(pl.Float32)
    numbers = column.cast(pl.Float64, strict=False)
    return (numbers.sign() * numbers.abs().log1p()).cast(pl.Float32)

"""A version's tables, as rules may read them."""

from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from workers.privacy.sensitive import withheld_values, withhold
from workers.tables.version import earlier_rows


@dataclass(frozen=True)
class Records:
    version: Path
    allow_sensitive: str = ""
    event_weights: dict[str, float] = field(default_factory=dict, hash=False)

    def columns(self, table: str) -> pl.Schema:
        return earlier_rows(self.version, table).collect_schema()

    def __getitem__(self, table: str) -> pl.LazyFrame:
        """Without what looks sensitive, and empty if it was not loaded."""
        loaded = {name: earlier_rows(self.version, name) for name in {table, "items"} if self.columns(name)}
        rows = withhold(loaded, self.allow_sensitive)[0].get(table, pl.LazyFrame())
        if table != "items" or "category" not in self.columns(table):
            return rows
        withheld = withheld_values(rows, "category", self.allow_sensitive)
        return rows.filter(~pl.col("category").is_in(withheld).fill_null(False))

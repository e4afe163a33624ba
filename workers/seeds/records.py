"""A version's tables as seed rules see them, with sensitive data left out."""

from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from workers.universe.sensitive.policy import Mark, Policy
from workers.universe.sensitive.withholding import usable_tables, withheld_items
from workers.universe.version import scan_table


@dataclass(frozen=True)
class Records:
    """Gives a table by name, as in `records["events"]`. `version` is a folder, and the other fields are settings."""

    version: Path
    allow_sensitive: str = ""
    event_weights: dict[str, float] = field(default_factory=dict, hash=False)
    sensitive_marks: list[Mark] = field(default_factory=list, hash=False)

    @property
    def policy(self) -> Policy:
        return Policy(self.allow_sensitive, self.sensitive_marks)

    def columns(self, table: str) -> pl.Schema:
        """A table's schema, which is empty if the table was not loaded."""
        return scan_table(self.version, table).collect_schema()

    def __getitem__(self, table: str) -> pl.LazyFrame:
        """A table's rows, without what looks sensitive. It is empty if the table was not loaded."""
        rows = usable_tables(self.version, [table], self.policy).get(table, pl.LazyFrame())
        if table != "items" or not self.columns(table):
            return rows
        withheld = withheld_items(self.version, self.policy)
        return rows.filter(~pl.col("item_id").is_in(withheld.implode()))

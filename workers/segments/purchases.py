"""A version's purchases and refunds as flat arrays, from which any total takes one pass."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import polars as pl

from workers.core.matrices import Array
from workers.reading.events import order_of, purchase_sign
from workers.seeds.records import Records
from workers.universe.period import Period, period_of_version

# The `days_back` of a row whose time is unknown. It counts in a total, and in no window.
UNDATED = 2**31 - 1
LINES = "lines.arrow"
ITEMS = "items.parquet"
SCHEMA = pl.Schema(
    {
        "key": pl.UInt32(),
        "days_back": pl.Int32(),
        # One for a purchase, and minus one for a refund.
        "sign": pl.Int8(),
        # Below zero for a refund.
        "amount": pl.Float64(),
        # True on one line of each order.
        "opens_order": pl.Boolean(),
        # Its place in `item_ids`.
        "item": pl.UInt32(),
    }
)


@dataclass(frozen=True)
class Purchases:
    lines: pl.DataFrame
    item_ids: pl.Series

    @classmethod
    def of(cls, events: pl.LazyFrame, period: Period | None) -> "Purchases":
        """Money and orders are counted as the receipt counts them."""
        columns = events.collect_schema()
        if not columns:
            return cls(pl.DataFrame(schema=SCHEMA), pl.Series("item_id", [], pl.String))
        is_dated = period is not None and "timestamp" in columns
        days_back = pl.when(period.holds()).then(period.days_back()) if period and is_dated else pl.lit(None, pl.Int32)
        rows = events.select(
            purchase_sign(columns),
            order_of(columns),
            key="user_id",
            day=pl.col("timestamp").dt.date() if "timestamp" in columns else pl.lit(0),
            days_back=days_back.fill_null(UNDATED),
            value=pl.col("value").abs().fill_null(0) if "value" in columns else pl.lit(0.0),
            item_id=pl.col("item_id").fill_null("") if "item_id" in columns else pl.lit(""),
        )
        lines = rows.drop_nulls("sign").collect()
        item_ids = lines["item_id"].unique().sort()
        is_first_of_its_kind = pl.struct("key", "order", "day", "sign").hash().is_first_distinct()
        lines = lines.with_columns(
            amount=pl.col("sign") * pl.col("value"),
            opens_order=is_first_of_its_kind & (pl.col("sign") > 0),
            item=pl.col("item_id").cast(pl.Enum(item_ids)).to_physical(),
        )
        return cls(lines.select(SCHEMA.names()).cast(SCHEMA).rechunk(), item_ids)

    def save(self, folder: Path) -> None:
        # Uncompressed, so that a site process maps it and reads only the columns that a rule needs.
        self.lines.write_ipc(folder / LINES, compression="uncompressed")
        self.item_ids.to_frame().write_parquet(folder / ITEMS)

    def of_items(self, item_ids: pl.Series) -> Array:
        """For each line, whether it is of one of these items."""
        is_wanted = self.item_ids.is_in(item_ids.implode()).to_numpy()
        return np.take(is_wanted, self["item"])

    def __getitem__(self, column: str) -> Array:
        return self.lines[column].to_numpy()


@lru_cache(maxsize=2)
def open_purchases(records: Records, saved: Path | None) -> Purchases:
    """Without the sensitive ones. They come from the folder in which a load `saved` them, or else from the events."""
    if saved:
        return Purchases(pl.read_ipc(saved / LINES), pl.read_parquet(saved / ITEMS, glob=False).to_series())
    return Purchases.of(records["events"], period_of_version(records.version))

"""The items, numbered. Row 0 stands for any item that is not among them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from workers.core.matrices import Array
from workers.reading.values import map_values
from workers.universe.usable import Tables, as_numbers

PRICE_BANDS = 5
BANDS = 10
MAX_ATTRIBUTES = 20
MAX_NUMBERS = 4
# Every catalogue has these, first, even if they are empty.
CATEGORY, REGION, PRICE_BAND = range(3)
STANDARD_COLUMNS = {"title": pl.String, "category": pl.String, "region": pl.String, "price": pl.Float64}
NO_IDS = pl.Series(dtype=pl.String)


@dataclass(frozen=True)
class Catalogue:
    ids: pl.Series
    titles: pl.Series
    # Text columns, and numbers as bands of text.
    attributes: pl.DataFrame
    numbers: pl.DataFrame
    withheld_ids: pl.Series = field(default_factory=lambda: NO_IDS)

    @classmethod
    def read(cls, tables: Tables, withheld_ids: pl.Series = NO_IDS) -> "Catalogue":
        items = _all_items(tables)
        extras = items.drop("item_id", *STANDARD_COLUMNS)
        texts = [name for name, dtype in extras.schema.items() if dtype == pl.String]
        numeric = [name for name in extras.columns if name not in texts][: MAX_NUMBERS - 1]
        attributes = items.select(
            "category",
            "region",
            # Fifty is expensive for socks and cheap for a tent.
            _band("price", PRICE_BANDS).over("category").alias("price band"),
            *(_band(name, BANDS).alias(f"{name} band") for name in numeric),
            *texts,
        )
        numbers = pl.DataFrame([as_numbers(items[name]) for name in ("price", *numeric)])
        return cls(items["item_id"], items["title"], attributes[:, :MAX_ATTRIBUTES], numbers, withheld_ids)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def groups(self) -> Array:
        """(items, attributes): a number for each value, and 0 for none."""
        return self.attributes.select(pl.all().rank("dense").fill_null(0).cast(pl.Int32)).to_numpy(order="c")

    @cached_property
    def withheld(self) -> Array:
        """For each item, whether it is sensitive."""
        return self.ids.is_in(self.withheld_ids.implode()).fill_null(False).to_numpy()

    @cached_property
    def _row_of(self) -> dict[str, int]:
        return {item_id: row for row, item_id in enumerate(self.ids.to_list()) if row}

    def rows(self, ids: Iterable[str]) -> Array:
        if isinstance(ids, pl.Series):
            numbers = pl.int_range(len(self), dtype=pl.Int32, eager=True)
            return map_values(ids, self.ids, numbers).fill_null(0).to_numpy()
        return np.array([self._row_of.get(item_id, 0) for item_id in ids], np.int32)

    def spread(self, ids: pl.Series, values: Array) -> Array:
        """Values that go with these ids, as a row for each item. Others get zeros."""
        found = np.zeros((len(self), *values.shape[1:]), values.dtype)
        found[self.rows(ids)] = values
        found[0] = 0
        return found


def _all_items(tables: Tables) -> pl.DataFrame:
    """A row for no item, then one for each item that any table names, with every standard column."""
    no_item = pl.LazyFrame({"item_id": [None]}, {"item_id": pl.String})
    named = [rows.select("item_id").unique() for name, rows in tables.items() if name != "users"]
    items = pl.concat([no_item, *named]).unique().sort("item_id")
    if "items" in tables:
        items = items.join(tables["items"], on="item_id", how="left", maintain_order="left")
    present = items.collect_schema()
    missing = [pl.lit(None, dtype).alias(name) for name, dtype in STANDARD_COLUMNS.items() if name not in present]
    return items.with_columns(missing).collect()


def _band(name: str, count: int) -> pl.Expr:
    """Which of `count` equally full bands each value of a numeric column is in, as text."""
    column = pl.col(name)
    band = (column.rank() - 0.5) * count // column.count()
    return band.cast(pl.Int32).cast(pl.String)

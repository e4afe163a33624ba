"""The whole overview: working it out, storing it, and bringing its opt-outs up to date."""

import json
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from workers.core.array_files import load_array
from workers.core.manifest import Summary
from workers.core.matrices import Array
from workers.exports.members import contactable
from workers.seeds.records import Records
from workers.segments.customers import Customers
from workers.segments.overview.groups import (
    Groups,
    above_floor,
    by_recency_and_frequency,
    cohorts,
    repeat_customers,
    top_spenders,
)
from workers.segments.overview.months import months_of
from workers.segments.overview.sales import sales
from workers.segments.overview.traits import activity, coverage, traits
from workers.segments.purchases import Purchases
from workers.universe.period import period_of_version
from workers.universe.version import scan_table

OVERVIEW = "overview.json"


@dataclass(frozen=True)
class Overview:
    figures: Summary
    # The version's users, and for each group a bit for each of them. People may opt out after a load.
    keys: Array
    members: Array

    @classmethod
    def of(cls, customers: Customers) -> "Overview":
        period = period_of_version(customers.records.version)
        months = months_of(period)
        everything = _all_purchases(customers)
        sells = not everything.lines.is_empty()
        groups = Groups(customers)
        figures = {
            "people": customers.persons.count,
            "first": period and period.first.isoformat(),
            "last": period and period.last.isoformat(),
            "sales": sales(everything, customers.persons, months) if sells else None,
            "has_withheld_purchases": everything.lines.height > customers.purchases.lines.height,
            "repeat": repeat_customers(groups) if customers.sells else None,
            "top": top_spenders(groups),
            "recency": by_recency_and_frequency(groups) if customers.sells else [],
            "cohorts": cohorts(groups, months),
            "activity": [] if sells else activity(customers),
            "coverage": [] if sells else coverage(customers),
            "traits": traits(groups, with_events=not sells),
        }
        return cls(figures, customers.persons.keys, np.array(groups.members, np.uint8))

    @classmethod
    def load(cls, folder: Path) -> "Overview":
        figures = json.loads((folder / OVERVIEW).read_text())["figures"]
        return cls(figures, load_array(folder, "keys"), load_array(folder, "members"))

    def save(self, folder: Path, identity: Path) -> None:
        """With today's opt-outs, which spares the page reading the identity table until they change."""
        saved = {"figures": self.figures, "identity": identity.name, "with_opt_outs": self.with_opt_outs(identity)}
        (folder / OVERVIEW).write_text(json.dumps(saved, allow_nan=False))
        np.save(folder / "keys.npy", self.keys)
        np.save(folder / "members.npy", self.members)

    def with_opt_outs(self, identity: Path) -> Summary:
        """The figures, in which each group also has how many are `reachable`. That is its count as a segment."""
        users = pl.DataFrame({"key": self.keys}).with_row_index("row")
        is_listed = np.zeros(len(self.keys), bool)
        is_listed[contactable(users, identity)["row"].to_numpy()] = True
        listed = np.packbits(is_listed)
        return _with_reachable(self.figures, [int(np.bitwise_count(bits & listed).sum()) for bits in self.members])


@lru_cache(maxsize=32)
def read_overview(records: Records, identity: Path, summed_up: Path | None) -> Summary:
    """From the folder in which a load `summed_up` the customers, or else from the tables. Do not change the result."""
    if not summed_up:
        return Overview.of(Customers(records, identity)).with_opt_outs(identity)
    saved = json.loads((summed_up / OVERVIEW).read_text())
    if saved["identity"] == identity.name:
        return saved["with_opt_outs"]
    return Overview.load(summed_up).with_opt_outs(identity)


def _all_purchases(customers: Customers) -> Purchases:
    """With the sensitive ones."""
    records = customers.records
    events = scan_table(records.version, "events")
    if _height(events) == _height(records["events"]):
        return customers.purchases
    return Purchases.of(events, period_of_version(records.version))


def _height(rows: pl.LazyFrame) -> int:
    return rows.select(pl.len()).collect().item()


def _with_reachable(part: Any, counts: list[int]) -> Any:
    if isinstance(part, list):
        return [_with_reachable(one, counts) for one in part]
    if not isinstance(part, dict):
        return part
    if "rule" not in part:
        return {name: _with_reachable(one, counts) for name, one in part.items()}
    group = dict(part)
    group["reachable"] = above_floor(counts[group.pop("number")])
    return group

"""The stage that finds who converted in a window, and measures the lift."""

from datetime import datetime, timedelta
from pathlib import Path

import polars as pl

from workers.errors import BadInput
from workers.exports.lift import measure_lift
from workers.exports.members import persons_of
from workers.manifest import Summary
from workers.reading.events import REFUNDS
from workers.seeds.matching import match_list
from workers.tables.period import period_of_version
from workers.tables.version import earlier_rows


def measure(
    out: Path,
    exports: list[Path],
    identity: Path,
    version: Path,
    file: Path | None,
    event: str,
    start: str,
    end: str,
    cost: float | None,
) -> Summary:
    """From an uploaded `file`, or else the version's events. Both days are part of the window."""
    window = datetime.fromisoformat(start), datetime.fromisoformat(end) + timedelta(days=1)
    if file:
        match = match_list(out, file, identity, at_least=0, window=window)
        converted = pl.read_parquet(out / "people.parquet")
        dated = f"whose “{match['date']}” falls in the window" if "date" in match else "(all of them, having no dates)"
        source = f"the uploaded rows {dated}" + (f", with revenue from “{match['value']}”" if "value" in match else "")
    else:
        converted, source = _from_events(version, event, window), f"the universe's “{event}” events"
    # Everyone who was assigned counts, even after opting out: leaving them out would unbalance the sides.
    members = pl.concat(pl.read_parquet(folder / "members.parquet").select("key", "control") for folder in exports)
    result = measure_lift(
        _by_person(members.drop_nulls("control"), identity).unique("key"), _summed(converted, identity), cost
    )
    return {**result, "start": start, "end": end, "cost": cost, "source": source}


def _by_person(rows: pl.DataFrame, identity: Path) -> pl.DataFrame:
    """Someone may be exported under one id, and buy under another."""
    return rows.with_columns(key=persons_of(rows, identity).fill_null(rows["key"]))


def _summed(converted: pl.DataFrame, identity: Path) -> pl.DataFrame:
    return _by_person(converted, identity).group_by("key").agg(pl.col("^value$").sum())


def _from_events(version: Path, event: str, window: tuple[datetime, datetime]) -> pl.DataFrame:
    events = earlier_rows(version, "events")
    if not {"timestamp", "event"} <= set(columns := events.collect_schema()):
        raise BadInput("This universe has no named events with times. Upload who converted instead.")
    period = period_of_version(version)
    if not period or period.last < window[0].date():
        ending = f"on {period.last}, " if period else ""
        raise BadInput(f"The events end {ending}before this window starts. Load newer ones, or upload who converted.")
    events = events.filter(
        pl.col("timestamp").is_between(*window, closed="left"), pl.col("event").is_in([event, *REFUNDS])
    )
    is_it = pl.col("event") == event
    net = {"value": pl.when(is_it).then("value").otherwise(-pl.col("value").abs()).sum()} if "value" in columns else {}
    return events.group_by(key="user_id").agg(did=is_it.any(), **net).filter("did").drop("did").collect()

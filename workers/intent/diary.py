"""What each user did on each day, counted back from the universe's last event."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from workers.errors import BadInput
from workers.features.log import OUTCOMES
from workers.features.tables import Tables
from workers.matrices import Array
from workers.tables.events import REFUNDS

MAX_KINDS = 6


def timed_events(tables: Tables) -> pl.DataFrame:
    """Events and the outcomes of impressions. Events with no name are purchases, as they are to a rule."""
    logs = []
    if "events" in tables:
        columns = tables["events"].collect_schema()
        value = pl.col("value") if "value" in columns else pl.lit(None, pl.Float64)
        name = pl.col("event").fill_null("purchase") if "event" in columns else pl.lit("purchase")
        name = pl.when((value < 0) & ~name.is_in(REFUNDS)).then(pl.lit("refund")).otherwise(name)
        logs.append(tables["events"].select("user_id", "timestamp", event=name, value=value.abs()))
    if "impressions" in tables:
        for outcome in OUTCOMES.keys() & tables["impressions"].collect_schema():
            logs.append(tables["impressions"].filter(outcome).select("user_id", "timestamp", event=pl.lit(outcome)))
    events = pl.concat(logs, how="diagonal").collect() if logs else pl.DataFrame()
    if events.is_empty():
        raise BadInput(
            "This universe has no events with times, so nothing can be foretold. Load events with a timestamp."
        )
    events = events if "value" in events.columns else events.with_columns(value=pl.lit(None, pl.Float64))
    # One mistyped year must not become the present, or the start of history.
    first = pl.col("timestamp").quantile(0.001, "higher")
    last = pl.col("timestamp").quantile(0.999, "lower")
    slack = timedelta(days=60)
    return events.filter(pl.col("timestamp").is_between(first - slack, last + slack))


@dataclass(frozen=True)
class Diary:
    """A row per user, day and kind of event, by user. Day 0 is the last 24 hours; kind 0 is the one asked about."""

    user: Array
    day: Array
    kind: Array
    count: Array
    value: Array
    kinds: list[str]
    end: datetime

    @classmethod
    def of(cls, events: pl.DataFrame, event: str, keys: Array) -> "Diary":
        names = events["event"].value_counts().sort("count", "event", descending=[True, False])["event"].to_list()
        if event not in names:
            raise BadInput(f"The event “{event}” never occurs. This universe has: {', '.join(names[:12])}.")
        kinds = [event, *(name for name in names if name != event)][:MAX_KINDS]
        end = events.select(pl.max("timestamp")).item()
        kind = pl.col("event").replace_strict(kinds, range(len(kinds)), default=None)
        days = events.group_by("user_id", day=(end - pl.col("timestamp")).dt.total_days(), kind=kind).agg(
            count=pl.len(), value=pl.sum("value")
        )
        days = days.drop_nulls("kind").sort("user_id", "day", "kind")
        columns = {name: days[name].to_numpy() for name in ("day", "kind", "count", "value")}
        return cls(np.searchsorted(keys, days["user_id"].to_numpy()), **columns, kinds=kinds, end=end)

    @property
    def days(self) -> int:
        return int(self.day.max()) + 1

    def rows_of(self, users: Array) -> tuple[Array, Array]:
        """Their rows, and each row's place among these users, who must be in order."""
        rows = np.arange(*np.searchsorted(self.user, [users[0], users[-1] + 1]))
        places = np.searchsorted(users, self.user[rows])
        return rows[users[places] == self.user[rows]], places[users[places] == self.user[rows]]

    def known_by(self, back: int) -> Array:
        """Users who had done anything by so many days before the end."""
        return np.unique(self.user[self.day >= back])

    def acted(self, users: Array, back: int, days: int) -> Array:
        return np.isin(users, self.user[(self.kind == 0) & (self.day < back) & (self.day >= back - days)])

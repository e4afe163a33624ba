"""Events and impressions as one log of arrays, in order of user and time."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, TypedDict

import numpy as np
import polars as pl

from workers.core.matrices import Array
from workers.features import DAY, MINUTE
from workers.features.catalogue import Catalogue
from workers.reading.events import PURCHASES, event_weight, weight_of
from workers.reading.values import looked_up
from workers.universe.meanings import MEANINGS, is_block, is_unblock
from workers.universe.period import usual_days
from workers.universe.sensitive.policy import Policy, is_withheld
from workers.universe.usable import Tables, as_category

# A row's flags. One is SHOWN if it is an impression, and an EVENT if it has nothing to do with any.
SHOWN, EVENT, CLICKED, LIKED, COMPLETED, CONVERTED, SKIPPED, BRIEF = (1 << bit for bit in range(8))
OUTCOMES = {
    "click": CLICKED | LIKED,
    "like": LIKED,
    "complete": LIKED | COMPLETED,
    "convert": LIKED | COMPLETED | CONVERTED,
}
NAMED = {
    "complete": COMPLETED,
    **dict.fromkeys([*PURCHASES, "convert", "conversion", "subscribe"], COMPLETED | CONVERTED),
}
# Added to a kind of block, for the event that lifts it.
LIFTS = 128
BRIEF_SECONDS = 3


class Live(TypedDict):
    """An event that came over the API. `time` is in milliseconds."""

    user: int
    item_id: str
    time: int
    event: str
    request_id: str
    dwell_seconds: float | None
    context: dict[str, Any]


@dataclass(frozen=True)
class Log:
    user: Array
    time: Array
    item: Array
    flags: Array
    # 1 where the row blocks its item, and 2 or more where it blocks the item's value of that attribute.
    # With `LIFTS` where it undoes such a block.
    blocks: Array
    # (rows, context columns): a hash of each value, and 0 for none.
    context: Array

    def __len__(self) -> int:
        return len(self.user)

    def __getitem__(self, rows: Array | slice) -> "Log":
        return Log(*(getattr(self, field.name)[rows] for field in fields(self)))

    def having(self, flag: int) -> Array:
        return self.flags & flag != 0

    def of(self, user: int) -> slice:
        return slice(*np.searchsorted(self.user, [user, user + 1]))

    def joined(self, *others: "Log") -> "Log":
        both = Log(*(np.concatenate([getattr(log, f.name) for log in (self, *others)]) for f in fields(self)))
        return both[np.lexsort((both.time, both.user))]

    def with_live(self, live: "Log") -> "Log":
        return self.joined(live[self._lacks(live) & (live.flags | live.blocks != 0)])

    def _lacks(self, other: "Log") -> Array:
        """Which of the other's rows this has no twin of, as it would once live events are also loaded as a table."""
        near = self[self.time >= other.time.min() - 2 * MINUTE]
        lacking = np.ones(len(other), bool)

        def names(log: Log, shift: int = 0) -> Array:
            return (log.user * 1_000_003 + log.item) * 100_000_007 + log.time // MINUTE + shift

        kinds = other.flags & (255 - EVENT - BRIEF)
        for kind in np.unique(kinds) if len(near) else ():
            alike = near[near.flags & kind == kind]
            lacking &= (kinds != kind) | ~np.isin(names(other), [names(alike, shift) for shift in (-1, 0, 1)])
        return lacking | (other.blocks > 0)

    @property
    def end(self) -> int:
        """The last moment of its last day."""
        if not len(self):
            return 0
        days = self.time // DAY
        last_day = usual_days(*np.unique(days, return_counts=True))[1]
        return int(self.time[days <= last_day].max())


def context_code(value: object) -> int:
    return zlib.crc32(text.encode()) >> 1 | 1 if (text := as_category(value)) else 0


def _blocks(event: str, catalogue: Catalogue) -> int:
    """`block` is of the item, and `block_artist` of all by its artist. `unblock` and `unblock_artist` lift them."""
    if not (is_block(event) or is_unblock(event)):
        return 0
    attribute = event.partition("_")[2].removesuffix("_band")
    known = [name.removesuffix(" band") for name in catalogue.attributes.columns]
    kind = 2 + known.index(attribute) if attribute in known else 1
    return kind + LIFTS * is_unblock(event)


def read_log(tables: Tables, catalogue: Catalogue, contexts: Sequence[str], weights: Mapping[str, float]) -> Log:
    logs = []
    for name in [name for name in ("events", "impressions") if name in tables]:
        rows = tables[name].collect()
        rows = _flag_events(rows, catalogue, weights) if name == "events" else _flag_impressions(rows)
        context = np.zeros((rows.height, len(contexts)), np.int32)
        for place, column in enumerate(contexts):
            if column in rows.columns:
                values = rows[column].drop_nulls().unique()
                context[:, place] = looked_up(
                    rows[column], values, pl.Series(map(context_code, values), dtype=pl.Int32)
                ).fill_null(0)
        user = rows["user_id"].cast(pl.Int64).to_numpy()
        time = rows["timestamp"].dt.epoch("ms").to_numpy()
        flags, blocks = (rows[column].cast(pl.UInt8).to_numpy() for column in ("flags", "blocks"))
        logs.append(Log(user, time, catalogue.rows(rows["item_id"]), flags, blocks, context))
    return live_log([], catalogue, contexts, weights).joined(*logs)


def _flag_events(events: pl.DataFrame, catalogue: Catalogue, weights: Mapping[str, float]) -> pl.DataFrame:
    events = events.drop_nulls("item_id")
    events = events.with_columns(event_weight(events.columns, weights))
    name = pl.col("event") if "event" in events.columns else pl.lit("")
    brief = (pl.col("dwell_seconds") < BRIEF_SECONDS).fill_null(False) if "dwell_seconds" in events else pl.lit(False)
    liked = LIKED + name.replace_strict(NAMED, default=0).fill_null(0) + BRIEF * brief.cast(pl.Int64)
    names = events["event"].drop_nulls().unique().to_list() if "event" in events.columns else []
    blocking = {"": 0} | {event: kind for event in names if (kind := _blocks(event, catalogue))}
    weight = pl.col("weight")
    events = events.with_columns(
        flags=pl.when(weight > 0).then(EVENT + liked).when(weight < 0).then(EVENT + SKIPPED).otherwise(0),
        blocks=name.replace_strict(blocking, default=0).fill_null(0),
    )
    return events.filter((weight != 0) | (pl.col("blocks") > LIFTS))


def _flag_impressions(shown: pl.DataFrame) -> pl.DataFrame:
    flags = pl.lit(SHOWN, pl.Int64)
    for name, flag in {**OUTCOMES, "skip": SKIPPED}.items():
        if name in shown.columns:
            flags |= pl.col(name).fill_null(False).cast(pl.Int64) * flag
    return shown.with_columns(flags=flags, blocks=0)


def usable_events(events: Sequence[Live], policy: Policy) -> list[Live]:
    """Without those whose name is sensitive."""
    withheld = {name for name in {event["event"] for event in events} if is_withheld(policy, "event", name)}
    return [event for event in events if event["event"] not in withheld]


def live_log(
    events: Sequence[Live], catalogue: Catalogue, contexts: Sequence[str], weights: Mapping[str, float]
) -> Log:
    """In the events' own order. An impression and its click stay two rows, since each is known from its own time."""

    def flags(event: Live) -> int:
        name = event["event"]
        weight = weight_of(event["event"], weights)
        # A purchase stays an event of its own, which a loaded order can be the twin of.
        if event["request_id"] and name in MEANINGS and name not in PURCHASES:
            return OUTCOMES.get(MEANINGS[name], SHOWN)
        brief = event["dwell_seconds"] is not None and event["dwell_seconds"] < BRIEF_SECONDS
        return 0 if not weight else EVENT | (LIKED | NAMED.get(name, 0) | BRIEF * brief if weight > 0 else SKIPPED)

    items = catalogue.rows([event["item_id"] for event in events])
    context = [[context_code(event["context"].get(column)) for column in contexts] for event in events]
    return Log(
        np.array([event["user"] for event in events], np.int64),
        np.array([event["time"] for event in events], np.int64),
        items,
        np.array(list(map(flags, events)), np.uint8) * ~catalogue.withheld[items],
        np.array([_blocks(event["event"], catalogue) for event in events], np.uint8),
        np.array(context, np.int32).reshape(len(events), len(contexts)),
    )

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
from workers.reading.values import map_values
from workers.universe.meanings import MEANINGS, is_block, is_unblock
from workers.universe.period import EPOCH, period_of
from workers.universe.sensitive.policy import Policy, is_withheld
from workers.universe.usable import Tables, as_category

# A row's flags. It is SHOWN if it is an impression, and an EVENT if it is not tied to any impression.
SHOWN, EVENT, CLICKED, LIKED, COMPLETED, CONVERTED, SKIPPED, BRIEF = (1 << bit for bit in range(8))
ALL_FLAGS = 255
OUTCOME_FLAGS = {
    "click": CLICKED | LIKED,
    "like": LIKED,
    "complete": LIKED | COMPLETED,
    "convert": LIKED | COMPLETED | CONVERTED,
}
# By event name, what it says beyond interest. Whether it shows interest depends on its weight, which can be changed.
EVENT_FLAGS = {name: OUTCOME_FLAGS.get(meaning, 0) & (COMPLETED | CONVERTED) for name, meaning in MEANINGS.items()}
# The codes of `Log.blocks`. A block of the catalogue's attribute number n is FIRST_ATTRIBUTE_BLOCK + n.
ITEM_BLOCK = 1
FIRST_ATTRIBUTE_BLOCK = 2
# Added to a block's code, for the event that lifts it.
UNBLOCK = 128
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
    # The code of the block that the row makes or lifts, and 0 for none.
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
        """The rows of one user."""
        return slice(*np.searchsorted(self.user, [user, user + 1]))

    def joined(self, *others: "Log") -> "Log":
        logs = (self, *others)
        columns = [np.concatenate([getattr(log, field.name) for log in logs]) for field in fields(self)]
        merged = Log(*columns)
        return merged[np.lexsort((merged.time, merged.user))]

    def with_live(self, live: "Log") -> "Log":
        """This log with the live rows that mean something and that it does not have already."""
        means_something = (live.flags | live.blocks) != 0
        return self.joined(live[self._lacks(live) & means_something])

    def _lacks(self, live: "Log") -> Array:
        """For each live row, whether it is missing here. Live events may have been loaded as a table too.

        A row is here if one has the same user, item and flags, in the same minute or one next to it.
        Blocks always count as missing, since repeating one does no harm.
        """
        recent = self[self.time >= live.time.min() - 2 * MINUTE]
        is_missing = np.ones(len(live), bool)
        if not len(recent):
            return is_missing
        fingerprints = live._fingerprints()
        kinds = live.flags & (ALL_FLAGS - EVENT - BRIEF)
        for kind in np.unique(kinds):
            loaded = recent[recent.flags & kind == kind]._fingerprints()
            has_duplicate = np.isin(fingerprints, [loaded - 1, loaded, loaded + 1])
            is_missing &= ~((kinds == kind) & has_duplicate)
        return is_missing | (live.blocks > 0)

    def _fingerprints(self) -> Array:
        """A hash of each row's user, item and minute, which grows by one a minute."""
        return (self.user * 1_000_003 + self.item) * 100_000_007 + self.time // MINUTE

    @property
    def end(self) -> int:
        """The time of the last row. Stray dates are ignored, by the same rule as in a universe's period."""
        times = pl.Series("timestamp", self.time).cast(pl.Datetime("ms"))
        period = period_of([times.to_frame().lazy()])
        if period is None:
            return int(self.time.max(initial=0))
        last_day = (period.last - EPOCH).days
        return int(self.time[self.time // DAY <= last_day].max())


def context_code(value: object) -> int:
    """A positive 31-bit hash of a context's value, or 0 for none."""
    text = as_category(value)
    if not text:
        return 0
    return (zlib.crc32(text.encode()) >> 1) | 1


def _block_code(event: str, catalogue: Catalogue) -> int:
    """The code for `Log.blocks`. A block of an attribute that the catalogue lacks is a block of the item."""
    if not (is_block(event) or is_unblock(event)):
        return 0
    attribute = event.partition("_")[2].removesuffix("_band")
    known = [name.removesuffix(" band") for name in catalogue.attributes.columns]
    code = FIRST_ATTRIBUTE_BLOCK + known.index(attribute) if attribute in known else ITEM_BLOCK
    return code + UNBLOCK if is_unblock(event) else code


def read_log(tables: Tables, catalogue: Catalogue, contexts: Sequence[str], weights: Mapping[str, float]) -> Log:
    """The loaded events and impressions. `weights` are the universe's own, by event name."""
    flagged = []
    if "events" in tables:
        flagged.append(_flag_events(tables["events"].collect(), catalogue, weights))
    if "impressions" in tables:
        flagged.append(_flag_impressions(tables["impressions"].collect()))
    empty = live_log([], catalogue, contexts, weights)
    return empty.joined(*(_as_log(rows, catalogue, contexts) for rows in flagged))


def _as_log(rows: pl.DataFrame, catalogue: Catalogue, contexts: Sequence[str]) -> Log:
    context = np.zeros((rows.height, len(contexts)), np.int32)
    for place, column in enumerate(contexts):
        if column in rows.columns:
            values = rows[column].drop_nulls().unique()
            codes = pl.Series(map(context_code, values), dtype=pl.Int32)
            context[:, place] = map_values(rows[column], values, codes).fill_null(0)
    return Log(
        user=rows["user_id"].cast(pl.Int64).to_numpy(),
        time=rows["timestamp"].dt.epoch("ms").to_numpy(),
        item=catalogue.rows(rows["item_id"]),
        flags=rows["flags"].cast(pl.UInt8).to_numpy(),
        blocks=rows["blocks"].cast(pl.UInt8).to_numpy(),
        context=context,
    )


def _flag_events(events: pl.DataFrame, catalogue: Catalogue, weights: Mapping[str, float]) -> pl.DataFrame:
    """The events with `flags` and `blocks`. Those that weigh nothing are dropped, unless they lift a block."""
    events = events.drop_nulls("item_id")
    events = events.with_columns(event_weight(events.columns, weights))
    name = pl.lit("")
    block_codes = {"": 0}
    if "event" in events.columns:
        name = pl.col("event")
        block_codes |= {event: _block_code(event, catalogue) for event in events["event"].drop_nulls().unique()}
    liked = EVENT + LIKED + name.replace_strict(EVENT_FLAGS, default=0).fill_null(0)
    if "dwell_seconds" in events.columns:
        liked += pl.when(pl.col("dwell_seconds") < BRIEF_SECONDS).then(BRIEF).otherwise(0)
    weight = pl.col("weight")
    events = events.with_columns(
        flags=pl.when(weight > 0).then(liked).when(weight < 0).then(EVENT + SKIPPED).otherwise(0),
        blocks=name.replace_strict(block_codes, default=0).fill_null(0),
    )
    return events.filter((weight != 0) | (pl.col("blocks") > UNBLOCK))


def _flag_impressions(shown: pl.DataFrame) -> pl.DataFrame:
    flags = pl.lit(SHOWN, pl.Int64)
    for name, flag in {**OUTCOME_FLAGS, "skip": SKIPPED}.items():
        if name in shown.columns:
            flags |= pl.col(name).fill_null(False).cast(pl.Int64) * flag
    return shown.with_columns(flags=flags, blocks=0)


def usable_events(events: Sequence[Live], policy: Policy) -> list[Live]:
    """The events, less those whose name is sensitive."""
    names = {event["event"] for event in events}
    withheld = {name for name in names if is_withheld(policy, "event", name)}
    return [event for event in events if event["event"] not in withheld]


def live_log(
    events: Sequence[Live], catalogue: Catalogue, contexts: Sequence[str], weights: Mapping[str, float]
) -> Log:
    """Live events as a log, unsorted. An impression and its click stay two rows: each is known from its own time."""
    items = catalogue.rows([event["item_id"] for event in events])
    flags = np.array([_live_flags(event, weights) for event in events], np.uint8)
    flags[catalogue.withheld[items]] = 0
    context = [[context_code(event["context"].get(column)) for column in contexts] for event in events]
    return Log(
        user=np.array([event["user"] for event in events], np.int64),
        time=np.array([event["time"] for event in events], np.int64),
        item=items,
        flags=flags,
        blocks=np.array([_block_code(event["event"], catalogue) for event in events], np.uint8),
        context=np.array(context, np.int32).reshape(len(events), len(contexts)),
    )


def _live_flags(event: Live, weights: Mapping[str, float]) -> int:
    name = event["event"]
    # A purchase stays an event of its own, so that a loaded order can be recognised as its duplicate.
    if event["request_id"] and name in MEANINGS and name not in PURCHASES:
        return OUTCOME_FLAGS.get(MEANINGS[name], SHOWN)
    weight = weight_of(name, weights)
    if weight == 0:
        return 0
    if weight < 0:
        return EVENT | SKIPPED
    flags = EVENT | LIKED | EVENT_FLAGS.get(name, 0)
    if event["dwell_seconds"] is not None and event["dwell_seconds"] < BRIEF_SECONDS:
        flags |= BRIEF
    return flags

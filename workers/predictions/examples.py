"""The stage that lays out what a prediction learns from: the same users at many earlier cut-off dates."""

from dataclasses import dataclass
from datetime import UTC, datetime, time
from pathlib import Path

import numpy as np
import polars as pl

from workers.core import progress
from workers.core.array_files import load_array
from workers.core.errors import BadInput
from workers.core.manifest import read_manifest
from workers.core.matrices import Array, even_sample
from workers.core.parallel import spans
from workers.features import Options
from workers.features.catalogue import Catalogue
from workers.features.log import read_log
from workers.history.daily import Daily
from workers.history.history import History
from workers.predictions.features import Tastes, activity
from workers.predictions.stages import MAKE_EXAMPLES, ExamplesInput, ExamplesResult
from workers.reading.limits import MIN_GROUP
from workers.replay.prepared import timed_history
from workers.universe.usable import open_tables

MAX_CUTOFFS = 24
MAX_EXAMPLES = 240_000
MAX_JUDGED = 100_000
MIN_HOLDERS = 20
MAX_KINDS = 6
ARRAYS = ("dense", "codes", "daily", "user", "back", "acted")


@dataclass
class PredictionExamples:
    """A row for each user and cut-off. `back` is the cut-off in days before the end; rows with 0 are predicted.

    `dense`, `codes` and `daily` are the features as at the cut-off, and `acted` is whether the user did the event in
    the `days` after it. `sizes` is the number of values that each column of `codes` can take.
    """

    dense: Array
    codes: Array
    daily: Array
    user: Array
    back: Array
    acted: Array
    days: int
    sizes: list[int]

    @classmethod
    def load(cls, folder: Path) -> "PredictionExamples":
        arrays = {name: load_array(folder, name) for name in ARRAYS}
        summary = read_manifest(folder)
        return cls(**arrays, days=summary["days"], sizes=summary["sizes"])


def _cutoffs(history_days: int, days: int) -> list[int]:
    """The cut-offs, in days before the end. The last period is held out, so some must end before it starts."""
    if history_days <= 2 * days + days // 4:
        # It takes 2¼ periods, so one period can be at most 4/9 of the history.
        raise BadInput(
            f"The events cover {history_days:,} days, too few to look {days:,} ahead: it takes one such period to "
            "learn from, a later one to check on, and some history before both. "
            f"Choose {max(1, (history_days - 1) * 4 // 9)} or fewer, or load more."
        )
    step = max(1, days // 4)
    earliest = history_days - min(30, (history_days - 2 * days) // 2)
    recent = range(days, 2 * days, step)
    before_held_out = range(2 * days, earliest + 1, step)[:MAX_CUTOFFS]
    return sorted({*recent, *before_held_out})


def frequency_window(days: int) -> int:
    """Over how many days a user's frequency is counted, for a prediction that looks `days` ahead."""
    return max(120, 4 * days)


@MAKE_EXAMPLES.implement
def make_examples(out: Path, given: ExamplesInput) -> ExamplesResult:
    event = given.event
    days = given.days
    past = timed_history(given.history).history
    if event not in past.kinds:
        raise BadInput(f"The event “{event}” never occurs. This universe has: {', '.join(past.kinds[:12])}.")
    done = past.of_kind(event)
    cutoffs = _cutoffs(past.period.days, days)
    arrays = _example_arrays(given, past, done, cutoffs)
    _check_enough_actors(arrays, event, days)
    arrays["codes"] = np.column_stack([_without_rare(column, arrays["user"]) for column in arrays["codes"].T])
    for name, array in arrays.items():
        np.save(out / f"{name}.npy", array)
    _write_habits(out, done, days)
    return {
        "event": event,
        "days": days,
        "sizes": (arrays["codes"].max(axis=0) + 1).tolist(),
        "cut_offs": len(cutoffs),
        "strangers_rate": _strangers_rate(past, done, days),
        "end": past.period.last.isoformat(),
        "held_out_from": past.period.date_at(days).isoformat(),
    }


def _example_arrays(given: ExamplesInput, past: History, done: Daily, cutoffs: list[int]) -> dict[str, Array]:
    """The arrays of `PredictionExamples`: a sample of users at each cut-off, and every known user at the end."""
    days = given.days
    other_kinds = [kind for kind in past.kinds if kind != given.event]
    kinds = [given.event, *other_kinds][:MAX_KINDS]
    keys = past.keys.astype(np.int64)
    tastes = _tastes(given.version, given.options, past, days)
    # The held-out cut-off has a limit of its own, and at the end nobody is left out.
    max_users = dict.fromkeys(cutoffs, MAX_EXAMPLES // len(cutoffs)) | {days: MAX_JUDGED, 0: len(keys)}
    parts: dict[str, list[Array]] = {name: [] for name in ARRAYS}
    for number, back in enumerate([*cutoffs, 0]):
        known = even_sample(np.flatnonzero(past.known(back)), max_users[back])
        acted = done.total(1, days, back - days) > 0 if back else np.zeros(past.users, bool)
        for span in spans(len(known), 100_000):
            users = known[span]
            counts, daily = activity(past.of(users).as_of(back), kinds)
            vectors, codes = tastes.of(keys[users], back)
            parts["dense"].append(np.hstack([counts, vectors]))
            parts["codes"].append(codes)
            parts["daily"].append(daily)
            parts["user"].append(users)
            parts["back"].append(np.full(len(users), back))
            parts["acted"].append(acted[users])
        progress.report(number / len(cutoffs))
    # Each list is popped so that its memory is freed before the next one is joined.
    return {name: np.concatenate(parts.pop(name)) for name in ARRAYS}


def _check_enough_actors(arrays: dict[str, Array], event: str, days: int) -> None:
    periods = {"last": arrays["back"] == days, "earlier": arrays["back"] >= 2 * days}
    for period, rows in periods.items():
        actors = np.unique(arrays["user"][rows & arrays["acted"]])
        others = np.unique(arrays["user"][rows & ~arrays["acted"]])
        if min(len(actors), len(others)) < MIN_GROUP:
            raise BadInput(
                f"In the {period} periods of {days:,} days, fewer than {MIN_GROUP} known users did “{event}”, or "
                "too few did not. That is too little to learn from: choose another event or number of days."
            )


def _strangers_rate(past: History, done: Daily, days: int) -> float:
    """The share of users with no history who acted in the last period."""
    strangers = ~past.known(days)
    return float((done.total(1, days)[strangers] > 0).mean()) if strangers.any() else 0.0


def _tastes(version: Path, options: Options, past: History, days: int) -> Tastes:
    tables = open_tables(version, options.policy)
    catalogue = Catalogue.read(tables)
    end = int(datetime.combine(past.period.last, time.max, UTC).timestamp() * 1000)
    return Tastes.learn(read_log(tables, catalogue, [], options.event_weights or {}), catalogue, end, days)


def _without_rare(codes: Array, users: Array) -> Array:
    """The codes, renumbered from 1. Those that few users have all become 0."""
    pairs = pl.DataFrame({"code": codes, "user": users})
    common = pl.when(pl.col("user").n_unique().over("code") >= MIN_HOLDERS).then("code")
    return pairs.select(common.rank("dense").fill_null(0).cast(pl.Int32)).to_series().to_numpy()


def _write_habits(out: Path, rows: Daily, days: int) -> None:
    """Recency and frequency of the event: the baselines at the held-out cut-off, and people's reasons at the end."""
    done = pl.DataFrame({"user": rows.user, "day": rows.day})
    habits = []
    for back in (days, 0):
        by_user = done.filter(pl.col("day") >= back).group_by("user")
        in_window = pl.col("day") < back + frequency_window(days)
        habits.append(by_user.agg(back=pl.lit(back), recency=pl.min("day") - back, frequency=in_window.sum()))
    pl.concat(habits).write_parquet(out / "habits.parquet")

"""Hide part of a real seed, and see how well each way of ranking finds it again."""

from dataclasses import replace
from datetime import date, datetime
from pathlib import Path

import numpy as np
import polars as pl

from workers.core.errors import BadInput
from workers.core.manifest import Summary
from workers.core.matrices import Array
from workers.core.reach import HEADLINES, RecallCurve, average_precision
from workers.expansion.rank import Expansion
from workers.expansion.request import make_request, read_defining_inputs, read_people
from workers.expansion.stages import BACKTEST, BacktestInput, BacktestResult
from workers.fusion.space import Space
from workers.reading.limits import MIN_SEED
from workers.replay.prepared import Prepared

HIDDEN_SHARE = 0.3
MIN_HIDDEN = 5


@BACKTEST.implement
def backtest(out: Path, given: BacktestInput) -> BacktestResult:
    after = given.after
    space = Space.open(given.build)
    people = read_people(given.seed)
    people = people.filter(np.isin(people["key"].to_numpy(), space.keys))
    split_date = after if after and "date" in people.columns else None
    by_date = split_date is not None
    hide = _choose_hidden(people, split_date)
    kept = people.filter(~hide)
    if after:
        # Values may have been earned after the date.
        kept = kept.drop("value", strict=False)
    hidden = np.isin(space.keys, people.filter(hide)["key"].to_numpy())
    if (hidden & space.has_data).sum() < MIN_HIDDEN:
        when = f" before {after}" if after else ""
        raise BadInput(f"Nothing was known of the hidden people{when}, so none can be found.")

    unlike = read_people(given.seed, "unlike")
    # What defines the whole seed defines its hidden part too, so give-aways are looked for in the whole.
    whole_seed = make_request(space.keys, people.select("key"), unlike=unlike)
    whole = Expansion.prepare(space, replace(whole_seed, reads=read_defining_inputs(given.seed)))
    request = make_request(space.keys, kept, unlike=unlike)
    expansion = Expansion.prepare(whole.space, request)
    past = _history_before(given.history, split_date) if split_date else None
    with_replay = Expansion.prepare(whole.space, request, past) if past else expansion
    rankings = {
        "blend": with_replay.rank("blend").scores,
        "cosine": expansion.rank("cosine").scores,
    }
    if np.ptp(space.breadth) > 0:
        rankings["active"] = space.breadth
    results = {}
    for name, scores in rankings.items():
        rows, _ = expansion.in_order(scores)
        results[name] = _result(hidden[rows])
    others = int(expansion.request.eligible.sum())
    results["chance"] = {"average_precision": hide.sum() / others, "recall_at": HEADLINES}
    return {
        "after": after,
        "by_date": by_date,
        "kept": kept.height,
        "hidden": int(hide.sum()),
        "unknown": int((hidden & ~space.has_data).sum()),
        "ranked": others,
        "give_aways": whole.give_aways + expansion.give_aways,
        "results": results,
    }


def _choose_hidden(people: pl.DataFrame, split_date: str | None) -> Array:
    """For each member, whether to hide them: those who joined from the date on, or else a random share."""
    if split_date:
        hide = (people["date"] >= datetime.fromisoformat(split_date)).fill_null(False).to_numpy()
    else:
        hide = np.random.default_rng(0).permutation(people.height) < round(HIDDEN_SHARE * people.height)
    if hide.sum() < MIN_HIDDEN or (~hide).sum() < MIN_SEED:
        remedy = "a larger seed or another date" if split_date else "a larger seed"
        raise BadInput(
            f"A backtest needs {MIN_SEED} people to learn from and {MIN_HIDDEN} to hide, and this would have "
            f"{(~hide).sum()} and {hide.sum()}. Use {remedy}."
        )
    return hide


def _history_before(folder: Path | None, day: str) -> Prepared | None:
    """The history as it stood on the eve of that day, or None if there was none yet."""
    prepared = Prepared.load(folder)
    if not prepared:
        return None
    period = prepared.history.period
    back = max(0, (period.last - date.fromisoformat(day)).days + 1)
    if back >= period.days:
        return None
    return Prepared.of(prepared.history.as_of(back))


def _result(is_hidden: Array) -> Summary:
    recall_curve = RecallCurve.in_list(is_hidden)
    return {
        "average_precision": average_precision(is_hidden),
        "recall_at": recall_curve.recall_at(),
        "curve": recall_curve.curve(),
    }

"""Hide part of a real seed, and see how well each way of ranking finds it again."""

from dataclasses import replace
from datetime import date, datetime
from pathlib import Path

import numpy as np
import polars as pl

from workers.core.errors import BadInput
from workers.core.manifest import Summary
from workers.core.matrices import Array
from workers.core.reach import HEADLINES, Reach, average_precision
from workers.expansion.rank import Expansion
from workers.expansion.request import make_request, read_people, read_reads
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
    by_date = bool(after) and "date" in people.columns
    if after and by_date:
        hide = (people["date"] >= datetime.fromisoformat(after)).fill_null(False).to_numpy()
    else:
        hide = np.random.default_rng(0).permutation(people.height) < round(HIDDEN_SHARE * people.height)
    if hide.sum() < MIN_HIDDEN or (~hide).sum() < MIN_SEED:
        raise BadInput(
            f"A backtest needs {MIN_SEED} people to learn from and {MIN_HIDDEN} to hide, and this would have "
            f"{(~hide).sum()} and {hide.sum()}. Use a larger seed{' or another date' if by_date else ''}."
        )
    # Values may have been earned after the date, so they are not used then.
    kept = people.filter(~hide).select(pl.exclude("value") if after else pl.all())
    hidden = np.isin(space.keys, people.filter(hide)["key"].to_numpy())
    if (hidden & space.has_data).sum() < MIN_HIDDEN:
        raise BadInput(
            f"Nothing was known of the hidden people{f' before {after}' if after else ''}, so none can be found."
        )
    unlike = read_people(given.seed, "unlike")
    # What defines the whole seed defines its hidden part too, so give-aways are looked for in the whole.
    whole_seed = make_request(space.keys, people.select("key"), unlike=unlike)
    whole = Expansion.prepare(space, replace(whole_seed, reads=read_reads(given.seed)))
    request = make_request(space.keys, kept, unlike=unlike)
    expansion = Expansion.prepare(whole.space, request)
    past = _before(given.history, after) if after and by_date else None
    default = Expansion.prepare(whole.space, request, past) if past else expansion
    rankings = {"blend": default.rank("blend").scores, "cosine": expansion.rank("cosine").scores}
    rankings["active"] = space.breadth
    results = {name: _result(hidden[expansion.in_order(scores)[0]]) for name, scores in rankings.items()}
    if np.ptp(space.breadth) == 0:
        del results["active"]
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


def _before(history: Path | None, after: str) -> Prepared | None:
    if not (prepared := Prepared.load(history)):
        return None
    back = max(0, (prepared.history.period.last - date.fromisoformat(after)).days + 1)
    return Prepared.of(prepared.history.as_of(back)) if back < prepared.history.period.days else None


def _result(is_hidden: Array) -> Summary:
    reach = Reach.in_list(is_hidden)
    return {"average_precision": average_precision(is_hidden), "recall_at": reach.recall_at(), "curve": reach.curve()}

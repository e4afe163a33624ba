"""Hide part of a real seed, and see how well each way of ranking finds it again."""

from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

from workers.errors import BadInput
from workers.expansion.rank import Expansion, make_request, read_people, read_reads
from workers.expansion.space import Space
from workers.manifest import Summary
from workers.matrices import Array
from workers.reports.reach import HEADLINES, reach_curve
from workers.tables.limits import MIN_SEED

HIDDEN_SHARE = 0.3
MIN_HIDDEN = 5


def backtest(out: Path, build: Path, seed: Path, after: str | None = None) -> Summary:
    """With `after`, a date, the build must have been made without anything from that day on."""
    space, people = Space.open(build), read_people(seed)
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
    kept, nobody = people.filter(~hide).select(pl.exclude("value") if after else pl.all()), read_people(None)
    hidden = np.isin(space.keys, people.filter(hide)["key"].to_numpy())
    if (hidden & space.has_data).sum() < MIN_HIDDEN:
        raise BadInput(
            f"Nothing was known of the hidden people{f' before {after}' if after else ''}, so none can be found."
        )
    unlike = read_people(seed, "unlike")
    # What defines the whole seed defines its hidden part too, so give-aways are looked for in the whole.
    whole = Expansion.prepare(space, make_request(space, people.select("key"), nobody, unlike, read_reads(seed)))
    expansion = Expansion.prepare(whole.space, make_request(space, kept, nobody, unlike))
    rankings = {method: expansion.rank(method).scores for method in ("blend", "cosine")}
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


def average_precision(is_wanted: Array) -> float:
    """Of a ranking, given for each place in it whether that user was wanted."""
    places = np.flatnonzero(is_wanted) + 1
    return float((np.arange(1, len(places) + 1) / places).mean())


def _result(is_hidden: Array) -> Summary:
    places = (np.flatnonzero(is_hidden) + 0.5) / len(is_hidden)
    return {
        "average_precision": average_precision(is_hidden),
        "recall_at": {name: float((places <= share).mean()) for name, share in HEADLINES.items()},
        "curve": reach_curve(places),
    }

"""What a replay says of today's list: how one that was made in the same way fared."""

import numpy as np
import polars as pl

from workers.core.manifest import Summary
from workers.core.matrices import Array
from workers.core.reach import Reach
from workers.expansion.joining import Replayed
from workers.expansion.rank import Expansion
from workers.history.definition import OF_ITEMS, Definition, Quantity
from workers.history.history import moved
from workers.universe.sensitive.detection import judge_items
from workers.universe.sensitive.policy import Policy


def with_strangers(reach: Reach, replayed: Replayed, others: Array) -> Reach:
    """Today's list ends with those who have no history, and some of them will be wanted too."""
    replay = replayed.replay
    return reach.with_strangers(1 - replayed.known[others].mean(), replay.known_rate, replay.unknown_rate)


def describe_forecast(expansion: Expansion, replayed: Replayed, reach: Reach, policy: Policy) -> Summary:
    """`reach` is the list's own, after exclusions and filters."""
    replay = replayed.replay
    target = replay.target
    sorted_reach = _sorted_reach(expansion, replayed)
    return {
        "days": target.horizon,
        "made": replay.made and replay.made.isoformat(),
        "definition": target.definition and _words(target.definition, policy),
        "outcome": target.outcome_name,
        "recall_at": reach.recall_at(),
        "best_sort": {
            "name": replay.best_sort.name,
            "days": target.horizon,
            "recall_at": sorted_reach.recall_at(),
            "curve": sorted_reach.curve(),
        },
    }


def _words(definition: Definition, policy: Policy) -> str:
    """What is sensitive is not in the history at all, but a rule from before it was may still name it."""
    is_sensitive = any(_is_sensitive(condition.quantity, policy) for condition in definition.conditions)
    return "met a condition that looks sensitive" if is_sensitive else str(definition)


def _is_sensitive(quantity: Quantity, policy: Policy) -> bool:
    if quantity.title.startswith("something from "):
        return bool(policy.withheld("category", [quantity.title.removeprefix("something from ")]))
    if quantity.measure not in OF_ITEMS:
        return bool(policy.withheld("event", list(quantity.subject)))
    items = pl.DataFrame({"item_id": pl.Series(quantity.subject, dtype=pl.String)})
    return judge_items(items.with_columns(title=pl.lit(quantity.title)), policy)["withheld"].any()


def _sorted_reach(expansion: Expansion, replayed: Replayed) -> Reach:
    request = expansion.request
    sort = replayed.replay.best_sort
    reach = with_strangers(sort.reach, replayed, request.others)
    if request.eligible[request.others].all():
        return reach
    scores = moved(sort.scores, replayed.replay.target.history.keys, expansion.space.keys, 0)
    scores[~replayed.known] = scores.min() - 1
    return reach.among(request.eligible[expansion.in_order(scores, request.others)[0]])


def recent_doings(replayed: Replayed, keys: Array) -> list[list[str]]:
    """For each of these users, the reasons that their history gives."""
    history = replayed.replay.target.history
    rows = moved(np.arange(history.users), history.keys, keys, -1)
    doings = history.of(rows.clip(0)).latest_doings()
    return [[doing] if doing and row >= 0 else [] for doing, row in zip(doings, rows.tolist(), strict=True)]

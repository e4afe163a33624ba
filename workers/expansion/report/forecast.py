"""The report's forecast: how a list that was made in the same way on an earlier date performed."""

import polars as pl

from workers.core.manifest import Summary
from workers.core.matrices import Array
from workers.core.reach import RecallCurve
from workers.expansion.joining import Replayed
from workers.expansion.rank import Expansion
from workers.history.definition import OF_ITEMS, Definition, Quantity
from workers.history.history import reindexed
from workers.universe.sensitive.detection import judge_items
from workers.universe.sensitive.policy import Policy


def with_strangers(recall_curve: RecallCurve, replayed: Replayed, others: Array) -> RecallCurve:
    """Today's list ends with those who have no history, and some of them will be wanted too."""
    replay = replayed.replay
    return recall_curve.with_strangers(1 - replayed.known[others].mean(), replay.known_rate, replay.unknown_rate)


def describe_forecast(expansion: Expansion, replayed: Replayed, recall_curve: RecallCurve, policy: Policy) -> Summary:
    """The report's `forecast` section. `recall_curve` is that of the list after exclusions and filters."""
    replay = replayed.replay
    target = replay.target
    sort_curve = _curve_of_best_sort(expansion, replayed)
    return {
        "days": target.horizon,
        "made": replay.made and replay.made.isoformat(),
        "definition": target.definition and _definition_text(target.definition, policy),
        "outcome": target.outcome_name,
        "recall_at": recall_curve.recall_at(),
        "best_sort": {
            "name": replay.best_sort.name,
            "days": target.horizon,
            "recall_at": sort_curve.recall_at(),
            "curve": sort_curve.curve(),
        },
    }


def _definition_text(definition: Definition, policy: Policy) -> str:
    """The definition in words, unless an old rule names something that has been marked sensitive since."""
    is_sensitive = any(_is_sensitive(condition.quantity, policy) for condition in definition.conditions)
    return "met a condition that looks sensitive" if is_sensitive else str(definition)


def _is_sensitive(quantity: Quantity, policy: Policy) -> bool:
    if quantity.title.startswith("something from "):
        return bool(policy.withheld("category", [quantity.title.removeprefix("something from ")]))
    if quantity.measure not in OF_ITEMS:
        return bool(policy.withheld("event", list(quantity.subject)))
    items = pl.DataFrame({"item_id": pl.Series(quantity.subject, dtype=pl.String)})
    return judge_items(items.with_columns(title=pl.lit(quantity.title)), policy)["withheld"].any()


def _curve_of_best_sort(expansion: Expansion, replayed: Replayed) -> RecallCurve:
    request = expansion.request
    sort = replayed.replay.best_sort
    recall_curve = with_strangers(sort.recall_curve, replayed, request.others)
    if request.eligible[request.others].all():
        return recall_curve
    scores = reindexed(sort.scores, replayed.replay.target.history.keys, expansion.space.keys, missing=0)
    scores[~replayed.known] = scores.min() - 1
    rows, _ = expansion.in_order(scores, request.others)
    return recall_curve.among(request.eligible[rows])

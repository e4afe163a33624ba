"""Rank by who is likely to join the seed, where its past can be replayed."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from workers.expansion.blend import Ranking, check
from workers.expansion.computed import for_everyone
from workers.expansion.examples import Examples
from workers.expansion.request import Request
from workers.expansion.scorers import logistic
from workers.expansion.space import TIMED, Space
from workers.history.history import History, moved
from workers.matrices import Array, spaced
from workers.replay.prepared import Prepared
from workers.replay.replay import Replay, replay
from workers.replay.search import find_definition
from workers.replay.targets import Dated, Meeting, Spending, Target
from workers.tables.limits import MIN_SEED

# For a seed that items define: the share of today's blend in the ranking, beside the replay.
BLEND_SHARE = 0.6
# How much of its own log odds a model of today's members adds. It has no past to be checked on.
UNCHECKED_WEIGHT = 0.4
# A profile value that this much of the seed has may be part of its definition, as in "top spenders in France".
SCOPE_COVERS = 0.98


@dataclass(frozen=True)
class Replayed:
    """A replay, with a row per user of the build. The history lacks whoever was forgotten since."""

    replay: Replay
    scores: Array
    known: Array
    # Whether the whole of today's blend is needed too. Otherwise the history speaks for behaviour and activity.
    needs_blend: bool


def replay_seed(prepared: Prepared, space: Space, request: Request) -> Replayed | None:
    history = prepared.history
    target = _target(history, space, request)
    if not target or not (result := replay(prepared, target)):
        return None
    known = moved(history.known(), history.keys, space.keys, False)
    scores = moved(result.scores, history.keys, space.keys, 0)
    scores[~known] = scores[known].min()
    needs_blend = isinstance(target, Meeting) and target.definition.is_about_items
    return Replayed(result, scores, known, needs_blend)


def _target(history: History, space: Space, request: Request) -> Target | None:
    """A definition by purchases comes before the members' dates, which may only be those of their first orders.

    Any other comes after them: what all members did, such as see the prices, may have led to joining.
    """

    def in_history(users: Array) -> Array:
        return moved(users, space.keys, history.keys, False)

    seed = in_history(request.seed)
    others = in_history(~request.seed)
    definition = request.definition or find_definition(history, seed, others)
    if not definition and (scope := _scope(space, request)) is not None:
        definition = find_definition(history, seed, others & in_history(scope))
    if request.joined is not None and not (definition and definition.is_about_purchases):
        dated = Dated(history, seed, moved(request.joined, space.keys, history.keys, "NaT"))
        if dated.has_history():
            return dated
    if not definition:
        return None
    return (Spending if definition.is_about_money else Meeting)(history, definition)


def _scope(space: Space, request: Request) -> Array | None:
    """Who has every category and label that the whole seed has and many others lack."""
    members = spaced(np.flatnonzero(request.seed), 2000)
    held = np.bincount(space.inputs[members].indices, minlength=space.names.height)
    is_flag = space.where(~pl.col("block").is_in(TIMED) & pl.col("kind").is_in(["category", "label"]))
    columns = np.flatnonzero(is_flag & (held >= SCOPE_COVERS * len(members)) & (space.holders < 0.9 * space.users))
    if not len(columns):
        return None
    return np.diff(space.inputs[:, columns].indptr) == len(columns)


def with_blend(replayed: Replayed, blend: Ranking, request: Request) -> Ranking:
    """Each counts by its spread among the others."""
    rows = spaced(np.flatnonzero(request.others & replayed.known))
    scale = (replayed.scores[rows].std() or 1) / (blend.scores[rows].std() or 1)
    scores = (1 - BLEND_SHARE) * replayed.scores + BLEND_SHARE * scale * blend.scores
    weights = {name: (1 - BLEND_SHARE) * weight for name, weight in replayed.replay.weights.items()}
    return Ranking(scores, blend.held_out, weights | {"today's blend": BLEND_SHARE})


def with_untimed_likeness(replayed: Replayed, space: Space, examples: Examples, request: Request) -> Ranking:
    """Profiles, labels, posts and links have no past to learn from, and nor has an "unlike" list."""
    is_untimed = space.where(~pl.col("block").is_in(TIMED))
    scores = replayed.scores
    if is_untimed.any():
        scores = scores + UNCHECKED_WEIGHT * _evidence(replayed, space, examples, is_untimed)
    if request.unlike.any():
        is_unlike = request.unlike[examples.rows]
        if is_unlike.sum() >= MIN_SEED:
            scores = scores - UNCHECKED_WEIGHT * _evidence(replayed, space, replace(examples, is_seed=is_unlike), True)
    return Ranking(scores, scores[examples.rows], replayed.replay.weights)


def _evidence(replayed: Replayed, space: Space, examples: Examples, usable: Array | bool) -> Array | float:
    """The log odds of being like the examples' seed, less what the replay already says. Nothing, if it is noise."""
    model = logistic(space.inputs, examples, 100, usable)
    checked = check(model, examples)
    if not checked or not examples.reach(checked.held_out).beats_chance():
        return 0.0
    log_odds = for_everyone(space.inputs, model.coefficients.mean(axis=1))
    rows = examples.rows[examples.is_background]
    line = np.linalg.lstsq(np.column_stack([replayed.scores[rows], np.ones(len(rows))]), log_odds[rows])[0]
    # Where the two agree, the history has said it already. Where they disagree, the history stands.
    return log_odds - max(0, line[0]) * replayed.scores - line[1]

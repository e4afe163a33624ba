"""Rank by who is likely to join the seed, where its past can be replayed."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from workers.core.matrices import Array, holders, spaced
from workers.expansion.blend import Ranking, check
from workers.expansion.examples import Examples
from workers.expansion.request import Request
from workers.expansion.scorers import logistic
from workers.fusion.computed import for_everyone
from workers.fusion.space import TIMED, Space
from workers.history.history import History, moved
from workers.reading.limits import MIN_SEED
from workers.replay.prepared import Prepared
from workers.replay.replay import Replay, replay
from workers.replay.search import find_definition, first_exclusive_days
from workers.replay.targets import Dated, Meeting, Spending, Target
from workers.universe.sensitive.protected import is_protected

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

    @property
    def is_dated(self) -> bool:
        """Then all that is known of the members today came after they joined, and is no evidence."""
        return isinstance(self.replay.target, Dated)


def replay_seed(prepared: Prepared, space: Space, request: Request) -> Replayed | None:
    history = prepared.history
    target = _target(history, space, request)
    if not target or not (result := replay(prepared, target)):
        return None
    has_history = moved(history.known(), history.keys, space.keys, False)
    known = moved(target.known(0), history.keys, space.keys, False)
    scores = moved(result.scores, history.keys, space.keys, 0)
    scores[~has_history] = scores[has_history].min()
    # Those outside the seed's scope cannot join it, so they follow everyone who can.
    scores[has_history & ~known] -= np.ptp(scores)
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
    scope: Array | bool = True
    if not definition and (shared := _scope(space, request)):
        scope = in_history(shared.users)
        definition = find_definition(history, seed, others & scope)
        definition = definition and replace(definition, scope=shared.words)
    if not (definition and definition.is_about_purchases):
        if request.joined is not None:
            joined = moved(request.joined, space.keys, history.keys, "NaT")
            dated = Dated(history, seed, np.divide(np.datetime64(history.period.last) - joined, np.timedelta64(1, "D")))
            if dated.has_history():
                return dated
        if definition and definition.is_a_step and not definition.is_about_items:
            dated = Dated(history, seed, first_exclusive_days(history, seed), definition)
            return dated if dated.has_history() else None
    if not definition:
        return None
    return (Spending if definition.is_about_money else Meeting)(history, definition, scope)


@dataclass(frozen=True)
class Scope:
    users: Array
    words: str


def _scope(space: Space, request: Request) -> Scope | None:
    """Who has every category and label that the whole seed has and many others lack."""
    members = spaced(np.flatnonzero(request.seed), 2000)
    is_usable = ~pl.col("block").is_in(TIMED) & pl.col("kind").is_in(["category", "label"])
    is_usable &= ~is_protected() if request.restricted else True
    is_shared = (holders(space.inputs[members]) >= SCOPE_COVERS * len(members)) & (space.holders < 0.9 * space.users)
    columns = np.flatnonzero(space.where(is_usable) & is_shared)
    if not len(columns):
        return None
    names = space.names[columns].select("field", "value").rows()
    words = " and ".join(f"{field.replace('_', ' ')} “{value}”" for field, value in names)
    return Scope(np.diff(space.inputs[:, columns].indptr) == len(columns), words)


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
    is_unlike = request.unlike[examples.rows]
    added = {}
    if is_untimed.any() and not replayed.is_dated:
        added["today's profiles"] = _evidence(replayed, space, examples, is_untimed)
    if is_unlike.sum() >= MIN_SEED:
        added["the unlike list"] = -_evidence(replayed, space, replace(examples, is_seed=is_unlike), True)
    scores = replayed.scores + UNCHECKED_WEIGHT * sum(added.values())
    weights = {name: UNCHECKED_WEIGHT for name, evidence in added.items() if np.any(evidence)}
    return Ranking(scores, scores[examples.rows], replayed.replay.weights | weights)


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

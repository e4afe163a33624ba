"""The few thousand users that scorers learn from and are validated on, split into folds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workers.core.errors import BadInput
from workers.core.matrices import Array
from workers.core.reach import RecallCurve
from workers.expansion.request import ExpansionRequest
from workers.fusion.space import Space
from workers.reading.limits import MIN_SEED

FOLDS = 5
MAX_SEEDS = 2000
MAX_BACKGROUND = 4000
# The share of the negative examples' weight that an "unlike" list has.
UNLIKE_SHARE = 0.5


@dataclass(frozen=True)
class SeedExamples:
    """Seed members, a background of ordinary users, and any "unlike" users."""

    rows: Array
    is_seed: Array
    is_background: Array
    weight: Array
    fold: Array

    @cached_property
    def training(self) -> Array:
        """(examples, folds): each example's weight when that fold is held out. Either side sums to one."""
        weights = self.weight[:, None] * (self.fold[:, None] != np.arange(FOLDS))
        for side in (self.is_seed, ~self.is_seed):
            weights[side] /= weights[side].sum(axis=0)
        return weights.astype(np.float32)

    @property
    def signs(self) -> Array:
        """1 for each seed member, and -1 for each of the others."""
        return np.where(self.is_seed, 1, -1).astype(np.float32)

    def held_out(self, scores: Array) -> Array:
        """From (examples, folds) scores, each example's by the model that never saw it."""
        return scores[np.arange(len(self.rows)), self.fold]

    def recall_curve(self, held_out: Array) -> RecallCurve:
        return RecallCurve.of(held_out[self.is_seed], held_out[self.is_background])


def draw_examples(space: Space, request: ExpansionRequest) -> SeedExamples:
    def draw(among: Array, most: int) -> Array:
        # The hash order is as good as a shuffle, and the same whatever order a file had.
        rows = np.flatnonzero(among & space.has_data)
        if len(rows) > most:
            rows = rows[np.argpartition(space.tiebreak[rows], most)[:most]]
        return rows[np.argsort(space.tiebreak[rows])]

    seeds = draw(request.seed, MAX_SEEDS)
    unlike = draw(request.unlike, MAX_SEEDS)
    if len(seeds) < MIN_SEED:
        raise BadInput(
            f"The build has data on only {len(seeds)} of this seed's people, and needs at least {MIN_SEED}. "
            "If they were loaded since, build the universe again."
        )
    background = draw(request.others, MAX_BACKGROUND)
    if len(background) < MIN_SEED or not request.eligible.any():
        raise BadInput(
            "The seed, exclusions and filters cover nearly everyone in the universe, so there is nobody left to find."
        )
    groups = (seeds, background, unlike)
    rows = np.concatenate(groups)
    unlike_share = UNLIKE_SHARE if len(unlike) else 0
    weights = (
        request.member_weight[seeds] / request.member_weight[seeds].sum(),
        np.full(len(background), (1 - unlike_share) / len(background)),
        np.full(len(unlike), unlike_share / max(1, len(unlike))),
    )
    group_index = np.repeat(range(len(groups)), [len(group) for group in groups])
    return SeedExamples(
        rows=rows,
        is_seed=group_index == 0,
        is_background=group_index == 1,
        weight=np.concatenate(weights),
        fold=np.concatenate([np.arange(len(group)) % FOLDS for group in groups]),
    )

"""Find the inputs that merely define a seed.

A seed of everyone on the gold plan is found perfectly by `plan = gold`, which nobody else has. A model that
leans on it scores 100% on held-out seeds and learns nothing about who else is like them.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from workers.expansion.space import COLUMNAR, Space
from workers.manifest import Summary
from workers.matrices import Array, holders
from workers.privacy.sensitive import is_protected
from workers.tables.limits import MIN_SEED

# A condition gives the seed away when it covers this much of it, and the seed is this much of those who meet it.
COVERS, OWNS = 0.9, 0.6
# Parts of a definition ("gold and in Lyon", "bought X or Y") must fit more tightly.
OWNS_JOINTLY = 0.9
MAX_CONDITIONS = 3
# A condition that a random seed would meet by chance more often than this is no evidence.
CHANCE = 1e-8
CORRELATED = 0.6


@dataclass(frozen=True)
class Condition:
    column: int
    met: Array


def find_give_aways(space: Space, seed: Array, others: Array) -> dict[int, str]:
    """Columns of the inputs, and why each is set aside. `seed` and `others` say who is compared."""
    seed, others = seed & space.has_data, others & space.has_data
    if seed.sum() < MIN_SEED or not others.any():
        return {}
    held = holders(space.inputs[np.flatnonzero(seed)])
    # "The seed's share of a group", from 0 for its share of everyone to 1 for all of it.
    base = seed.sum() / (seed.sum() + others.sum())

    def ownership(in_seed: Array, in_others: Array) -> Array:
        return (in_seed / np.maximum(in_seed + in_others, 1) - base) / (1 - base)

    def owned(met: Array) -> float:
        return float(ownership((met & seed).sum(), (met & others).sum()))

    conditions = [
        condition
        for condition in _conditions(space, seed, held)
        if _chance(condition.met[seed].mean(), condition.met[seed | others].mean(), seed.sum()) < CHANCE
    ]
    found = {c.column: "nearly all of the seed has it, and few others do" for c in conditions if owned(c.met) >= OWNS}

    joint: list[Condition] = []
    met = np.ones(space.users, bool)
    while not found and conditions and len(joint) < MAX_CONDITIONS:
        joint.append(max(conditions, key=lambda condition: owned(met & condition.met)))
        met &= joint[-1].met
        if owned(met) >= OWNS_JOINTLY and met[seed].mean() >= COVERS:
            found = {c.column: "it is one of a few conditions that together pick out the seed" for c in joint}

    elsewhere = space.holders - held - holders(space.inputs[np.flatnonzero(space.has_data & ~seed & ~others)])
    exclusive = (
        (held >= MIN_SEED) & (ownership(held, elsewhere) >= OWNS_JOINTLY) & space.where(pl.col("kind") != "level")
    )
    exclusive &= held * np.log(base) < np.log(CHANCE) / 2
    if exclusive.any() and (np.diff(space.inputs[np.flatnonzero(seed)][:, exclusive].indptr) > 0).mean() >= 0.2:
        found = {**{int(c): "hardly anyone outside the seed has it" for c in np.flatnonzero(exclusive)}, **found}
    return {**_correlated(space, list(found), others), **found}


def known_give_aways(space: Space, reads: pl.DataFrame, others: Array) -> dict[int, str]:
    """What a rule read, or what gave away the larger seed that this one was part of."""
    read = space.names.with_row_index("column").join(reads, on=["block", "field"], suffix="_read")
    columns = read.filter(pl.col("value_read").is_null() | (pl.col("value_read") == pl.col("value")))["column"]
    found = dict.fromkeys(columns.sort().to_list(), "it was used to pick the seed")
    return {**_correlated(space, list(found), others & space.has_data), **found}


def protected_inputs(space: Space, others: Array) -> dict[int, str]:
    columns = np.flatnonzero(space.where(is_protected())).tolist()
    found = dict.fromkeys(columns, "an audience for housing, employment or credit may not use it")
    return {**_correlated(space, columns, others & space.has_data), **found}


def _conditions(space: Space, seed: Array, held: Array) -> list[Condition]:
    """Whatever nearly all of the seed has: an input, or a number in some range."""
    levels = space.where(pl.col("kind") == "level")
    flags = space.where(~pl.col("kind").is_in(["level", "band"])) & (held >= COVERS * seed.sum())
    columns = np.flatnonzero(levels | flags)
    chosen, conditions = space.inputs[:, columns].tocsc(), []
    for place, column in enumerate(columns.tolist()):
        values = chosen[:, [place]].toarray().ravel()
        if not levels[column]:
            conditions.append(Condition(column, values != 0))
            continue
        # The seed was drawn on another day than the data, so a few of its members may have strayed.
        for stray in (0, 0.04):
            low = np.quantile(values[seed], stray, method="lower")
            high = np.quantile(values[seed], 1 - stray, method="higher")
            conditions.append(Condition(column, (values >= low) & (values <= high)))
    return conditions


def _chance(in_seed: float, in_all: float, size: int) -> float:
    """Chernoff's bound on so much of a random seed meeting a condition."""
    if in_seed <= in_all:
        return 1.0
    rest = (1 - in_seed) * np.log((1 - in_seed) / (1 - in_all)) if in_seed < 1 else 0
    return float(np.exp(-size * (in_seed * np.log(in_seed / in_all) + rest)))


def _correlated(space: Space, found: list[int], others: Array) -> dict[int, str]:
    """Columns that track a give-away number even outside the seed, as orders track spend."""
    names = space.names.with_row_index("column")
    fields = names.filter(pl.col("column").is_in(found), pl.col("block").is_in(COLUMNAR))["field"]
    numbers = names.filter(pl.col("field").is_in(fields.implode()), kind="level")
    if numbers.is_empty():
        return {}
    rows = np.flatnonzero(others)
    sample, tracking = space.inputs[rows[:: 1 + len(rows) // 5000]].tocsc(), {}
    candidates = names.filter(pl.col("block").is_in(COLUMNAR), pl.col("kind") != "band")
    for column, field in numbers.select("column", "field").rows():
        target = sample[:, [column]].toarray().ravel()
        for columns in candidates.group_by("block", "field").agg("column")["column"].to_list():
            if len(columns) <= len(target) / 10 and _explained(target, sample[:, columns].toarray()) >= CORRELATED**2:
                tracking[columns[0]] = f"it moves with {field}"
    return tracking


def _explained(target: Array, clues: Array) -> float:
    clues, target = clues - clues.mean(axis=0), target - target.mean()
    fitted = clues @ np.linalg.lstsq(clues, target, rcond=1e-4)[0]
    return float(fitted @ fitted / max(target @ target, 1e-12))


def mask_of(space: Space, found: dict[int, str]) -> Array:
    """A column of a table goes whole: "not on the free plan" would tell as much as "on the gold plan"."""
    names = space.names.with_columns(found=np.isin(np.arange(space.names.height), list(found)))
    same_column = pl.col("block").is_in(COLUMNAR) & pl.col("found").any().over("block", "field")
    return names.select(pl.col("found") | same_column).to_series().to_numpy()


def describe(space: Space, found: dict[int, str]) -> list[Summary]:
    named = {}
    for column, why in found.items():
        name = space.names.row(column, named=True)
        label = {"link": "a link to one user"}.get(name["kind"]) or name[
            "field" if name["block"] in COLUMNAR else "value"
        ]
        kind = "column" if name["block"] in COLUMNAR else name["kind"]
        named[kind, label] = {"name": label, "kind": kind, "why": why}
    return [named[key] for key in sorted(named)]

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
    if (size := int(np.count_nonzero(seed))) < MIN_SEED or not others.any():
        return {}
    held = holders(space.inputs[np.flatnonzero(seed)])
    # "The seed's share of a group", from 0 for its share of everyone to 1 for all of it.
    base = size / (size + np.count_nonzero(others))

    def ownership(in_seed: Array | np.integer, in_others: Array | np.integer) -> Array:
        return (in_seed / np.maximum(in_seed + in_others, 1) - base) / (1 - base)

    def owned(met: Array) -> float:
        return float(ownership(np.count_nonzero(met & seed), np.count_nonzero(met & others)))

    def share(met: Array, among: Array) -> float:
        return np.count_nonzero(met & among) / np.count_nonzero(among)

    conditions = [
        condition
        for condition in _conditions(space, seed, held)
        if _chance(share(condition.met, seed), share(condition.met, seed | others), size) < CHANCE
    ]
    found = {c.column: "nearly all of the seed has it, and few others do" for c in conditions if owned(c.met) >= OWNS}

    joint: list[Condition] = []
    met = np.ones(space.users, bool)
    while not found and conditions and len(joint) < MAX_CONDITIONS:
        joint.append(max(conditions, key=lambda condition: owned(met & condition.met)))
        met &= joint[-1].met
        if owned(met) >= OWNS_JOINTLY and share(met, seed) >= COVERS:
            found = {c.column: "it is one of a few conditions that together pick out the seed" for c in joint}

    common = np.flatnonzero((held >= MIN_SEED) & (held * np.log(base) < np.log(CHANCE) / 2))
    left_out = holders(space.inputs[np.flatnonzero(space.has_data & ~seed & ~others)])[common]
    exclusive = common[ownership(held[common], space.holders[common] - held[common] - left_out) >= OWNS_JOINTLY]
    exclusive = exclusive[(space.names["kind"].gather(exclusive) != "level").to_numpy()]
    if len(exclusive) and (np.diff(space.inputs[np.flatnonzero(seed)][:, exclusive].indptr) > 0).mean() >= 0.2:
        found = {**dict.fromkeys(exclusive.tolist(), "hardly anyone outside the seed has it"), **found}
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
    flags, members = np.flatnonzero(held >= COVERS * np.count_nonzero(seed)), np.flatnonzero(seed)
    flags = flags[(~space.names["kind"].gather(flags).is_in(["level", "band"])).to_numpy()]
    met = (space.inputs[:, flags] != 0).T.toarray(order="C") if len(flags) else []
    conditions = list(map(Condition, flags.tolist(), met))
    for column, values in zip(
        np.flatnonzero(space.where(pl.col("kind") == "level")).tolist(), space.levels, strict=True
    ):
        # The seed was drawn on another day than the data, so a few of its members may have strayed.
        for stray in (0, 0.04):
            low = np.quantile(values[members], stray, method="lower")
            high = np.quantile(values[members], 1 - stray, method="higher")
            conditions.append(Condition(column, (values >= low) & (values <= high)))
    return sorted(conditions, key=lambda condition: condition.column)


def _chance(in_seed: float, in_all: float, size: int) -> float:
    """Chernoff's bound on so much of a random seed meeting a condition."""
    if in_seed <= in_all:
        return 1.0
    rest = (1 - in_seed) * np.log((1 - in_seed) / (1 - in_all)) if in_seed < 1 else 0
    return float(np.exp(-size * (in_seed * np.log(in_seed / in_all) + rest)))


def _correlated(space: Space, found: list[int], others: Array) -> dict[int, str]:
    """Columns that track a give-away number even outside the seed, as orders track spend."""
    if not found:
        return {}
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
    if not found:
        return np.zeros(space.names.height, bool)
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

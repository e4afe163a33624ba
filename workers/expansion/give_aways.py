"""Find the inputs that merely define a seed.

A seed of everyone on the gold plan is found perfectly by `plan = gold`, which nobody else has. A model that
leans on it scores 100% on held-out seeds and learns nothing about who else is like them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from workers.core.manifest import Summary
from workers.core.matrices import Array, holders, spaced
from workers.fusion.space import COLUMNAR, Space
from workers.reading.limits import MIN_SEED
from workers.universe.sensitive.protected import is_protected

# A condition gives the seed away when it covers this much of it, and the seed is this much of those who meet it.
COVERS = 0.9
OWNS = 0.6
# Parts of a definition, such as "gold and in Lyon", must fit more tightly.
OWNS_JOINTLY = 0.9
# Inputs that few others hold define the seed ("bought X or Y"), or follow from joining it (a welcome page).
OWNS_EXCLUSIVELY = 0.75
# The share of the seed that such inputs must cover between them.
EXCLUSIVE_COVERS = 0.2
MAX_CONDITIONS = 3
# A condition that a random seed would meet by chance more often than this is no evidence.
CHANCE = 1e-8
CORRELATED = 0.6


@dataclass(frozen=True)
class Condition:
    column: int
    met: Array


@dataclass(frozen=True)
class Comparison:
    """A seed, and the others whose inputs say whether one is the seed's own. Those who are excluded are neither."""

    seed: Array
    others: Array
    everyone: Array

    @cached_property
    def size(self) -> int:
        return int(np.count_nonzero(self.seed))

    def ownership(self, in_seed: Array | np.integer, in_others: Array | np.integer) -> Array:
        """The seed's share of a group: from 0, for its share of everyone, to 1 for all of it."""
        usual = self.size / (self.size + np.count_nonzero(self.others))
        return (in_seed / np.maximum(in_seed + in_others, 1) - usual) / (1 - usual)

    def owns(self, met: Array) -> float:
        return float(self.ownership(np.count_nonzero(met & self.seed), np.count_nonzero(met & self.others)))

    def covers(self, met: Array) -> float:
        return np.count_nonzero(met & self.seed) / self.size

    def log_chance(self, in_seed: Array | np.integer, in_all: Array | np.integer) -> Array:
        """Chernoff's bound on so much of a random seed being in a group.

        A random seed is drawn from everyone, so an exclusion must have no part in this.
        """
        share = np.clip(in_seed / self.size, 1e-12, 1 - 1e-12)
        usual = np.clip(in_all / np.count_nonzero(self.everyone), 1e-12, 1 - 1e-12)
        divergence = share * np.log(share / usual) + (1 - share) * np.log((1 - share) / (1 - usual))
        return np.where(share > usual, -self.size * divergence, 0)

    def is_evidence(self, met: Array) -> bool:
        chance = self.log_chance(np.count_nonzero(met & self.seed), np.count_nonzero(met & self.everyone))
        return bool(chance < np.log(CHANCE))


def find_give_aways(space: Space, seed: Array, others: Array) -> dict[int, str]:
    """Columns of the inputs, and why each is set aside. `seed` and `others` say who is compared."""
    compared = Comparison(seed & space.has_data, others & space.has_data, space.has_data)
    if compared.size < MIN_SEED or not compared.others.any():
        return {}
    held = holders(space.inputs[np.flatnonzero(compared.seed)])
    conditions = [one for one in _conditions(space, compared.seed, held) if compared.is_evidence(one.met)]
    defining = _single(conditions, compared) or _joint(conditions, compared)
    found = _exclusive(space, held, compared) | defining
    return _items_of_events(space, list(found)) | _correlated(space, list(found), compared.others) | found


def _single(conditions: list[Condition], compared: Comparison) -> dict[int, str]:
    columns = [condition.column for condition in conditions if compared.owns(condition.met) >= OWNS]
    return dict.fromkeys(columns, "nearly all of the seed has it, and few others do")


def _joint(conditions: list[Condition], compared: Comparison) -> dict[int, str]:
    columns = []
    met = np.ones(len(compared.seed), bool)
    for _ in range(min(MAX_CONDITIONS, len(conditions))):
        best = max(conditions, key=lambda condition: compared.owns(met & condition.met))
        columns.append(best.column)
        met &= best.met
        if compared.owns(met) >= OWNS_JOINTLY and compared.covers(met) >= COVERS:
            return dict.fromkeys(columns, "it is one of a few conditions that together pick out the seed")
    return {}


def _exclusive(space: Space, held: Array, compared: Comparison) -> dict[int, str]:
    columns = np.flatnonzero((held >= MIN_SEED) & space.where(pl.col("kind") != "level"))
    columns = columns[compared.log_chance(held[columns], space.holders[columns]) < np.log(CHANCE) / 2]
    if not len(columns):
        return {}
    neither = np.flatnonzero(compared.everyone & ~compared.seed & ~compared.others)
    in_others = space.holders[columns] - held[columns] - holders(space.inputs[neither])[columns]
    columns = columns[compared.ownership(held[columns], in_others) >= OWNS_EXCLUSIVELY]
    has_any = np.diff(space.inputs[np.flatnonzero(compared.seed)][:, columns].indptr) > 0
    if has_any.mean() < EXCLUSIVE_COVERS:
        return {}
    return dict.fromkeys(columns.tolist(), "hardly anyone outside the seed has it")


def _items_of_events(space: Space, found: list[int]) -> dict[int, str]:
    """An event that gives the seed away leaves its item behind among the inputs, where it looks like interest."""
    carried: dict[int, str] = {}
    for column in found:
        name = space.names.row(column, named=True)
        if name["kind"] == "event":
            had_it = spaced(space.inputs[:, [column]].nonzero()[0])
            is_carried = holders(space.inputs[had_it]) >= COVERS * len(had_it)
            is_carried &= space.where(pl.col("block") == "behaviour")
            carried |= dict.fromkeys(np.flatnonzero(is_carried).tolist(), f"it comes with the event {name['value']}")
    return carried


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
    flags = np.flatnonzero(held >= COVERS * np.count_nonzero(seed))
    members = np.flatnonzero(seed)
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
    sample = space.inputs[rows[:: 1 + len(rows) // 5000]].tocsc()
    tracking = {}
    candidates = names.filter(pl.col("block").is_in(COLUMNAR), pl.col("kind") != "band")
    for column, field in numbers.select("column", "field").rows():
        target = sample[:, [column]].toarray().ravel()
        for columns in candidates.group_by("block", "field").agg("column")["column"].to_list():
            if len(columns) <= len(target) / 10 and _explained(target, sample[:, columns].toarray()) >= CORRELATED**2:
                tracking[columns[0]] = f"it moves with {field}"
    return tracking


def _explained(target: Array, clues: Array) -> float:
    clues = clues - clues.mean(axis=0)
    target = target - target.mean()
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
        kind = "column" if name["block"] in COLUMNAR and name["kind"] != "event" else name["kind"]
        named[kind, label] = {"name": label, "kind": kind, "why": why}
    return [named[key] for key in sorted(named)]

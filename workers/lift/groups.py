"""Who is on which side of a test."""

from datetime import date
from functools import lru_cache
from pathlib import Path

import numpy as np
import polars as pl

from workers.exports.members import persons_of
from workers.reading.values import map_values

# The folder of an export that brought people into a test, and the day on which it did.
Cohorts = tuple[tuple[Path, date], ...]
ASSIGNED = pl.Schema({"key": pl.UInt32(), "control": pl.Boolean(), "since": pl.Date()})


def in_control(keys: pl.Series, salt: int, share: float) -> pl.Series:
    """Whether each key is in the control group.

    It goes by a hash (splitmix64), so a person's side never changes, whoever else is exported.
    """
    mixed = keys.to_numpy().astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(salt)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return pl.Series("control", mixed / 2.0**64 < share)


@lru_cache(maxsize=16)
def read_assigned(cohorts: Cohorts) -> pl.DataFrame:
    """Each key in the test, once, with the side and the day of the first cohort that had it (see ASSIGNED)."""
    assigned = pl.DataFrame(schema=ASSIGNED)
    for folder, day in cohorts:
        members = pl.read_parquet(folder / "members.parquet", columns=["key", "control"], glob=False)
        # Each folder has the whole audience again, so only its newcomers are kept in memory.
        joined = members.drop_nulls().join(assigned, on="key", how="anti", maintain_order="left")
        assigned = pl.concat([assigned, joined.with_columns(since=day)])
    return assigned


def draw_sides(people: pl.DataFrame, assigned: pl.DataFrame, identity: Path, salt: int, share: float) -> pl.Series:
    """Whether each is in the control group. A person keeps the side that any of their ids has had."""
    persons = persons_of(people, identity)
    earlier = assigned.group_by(persons_of(assigned, identity)).agg(pl.any("control"))
    drawn = in_control(persons, salt, share)
    return map_values(persons, earlier["person"], earlier["control"]).fill_null(drawn).alias("control")


def by_person(rows: pl.DataFrame, identity: Path) -> pl.DataFrame:
    """Replace each `key` by its person's first key: someone may be exported under one id and buy under another."""
    return rows.with_columns(key=persons_of(rows, identity).fill_null(rows["key"]))


def assigned_persons(assigned: pl.DataFrame, identity: Path) -> pl.DataFrame:
    """One row for each person in the test. Someone whose ids turned out to be on both sides is left out."""
    persons = by_person(assigned, identity).group_by("key")
    sides = persons.agg(pl.first("control"), pl.min("since"), sides=pl.n_unique("control"))
    return sides.filter(sides=1).drop("sides").sort("key")

"""The role of each user in one expansion: seed member, unlike, excluded or eligible."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from workers.core.matrices import Array
from workers.history.definition import Definition

NOBODY = pl.DataFrame(schema={"key": pl.UInt32})


@dataclass(frozen=True)
class ExpansionRequest:
    """What to expand. Each array has a row per user of the build."""

    seed: Array
    # How much each seed member counts, and 1 for everyone else.
    member_weight: Array
    unlike: Array
    # Those whom the marketer named, to be left out.
    excluded: Array
    # Who may be listed, after exclusions and filters.
    eligible: Array
    # Inputs that are known to have defined the seed: `block`, `field`, and `value` or null for any.
    reads: pl.DataFrame | None = None
    # For housing, employment or credit, which may not go by age, gender or postcode.
    restricted: bool = False
    # The conditions of the rule that picked the seed, if a rule did.
    definition: Definition | None = None
    # The day on which each member joined, where the seed's file says. NaT for anyone else.
    joined: Array | None = None

    @cached_property
    def others(self) -> Array:
        """Whom the seed is compared with. The seed is not filtered, so they must not be either."""
        return ~self.seed & ~self.unlike


def read_people(folder: Path | None, name: str = "people") -> pl.DataFrame:
    """A list of people in a stage's folder. It is empty if there is no such folder or list."""
    if folder is None:
        return NOBODY
    path = folder / f"{name}.parquet"
    return pl.read_parquet(path) if path.exists() else NOBODY


def read_defining_inputs(seed: Path) -> pl.DataFrame | None:
    """The inputs that were read to pick this seed, if they are known."""
    path = seed / "reads.parquet"
    return pl.read_parquet(path) if path.exists() else None


def among(keys: Array, *groups: pl.DataFrame) -> Array:
    """For each key, whether it is in any of these groups of people."""
    listed = pl.concat([people["key"] for people in (NOBODY, *groups)])
    return np.isin(keys, listed.to_numpy())


def make_request(
    keys: Array, seed: pl.DataFrame, exclude: pl.DataFrame = NOBODY, unlike: pl.DataFrame = NOBODY
) -> ExpansionRequest:
    """A request over the users with these `keys`. `seed` may have each member's `value` and `date`."""
    in_seed = among(keys, seed)
    is_unlike = among(keys, unlike) & ~in_seed
    excluded = among(keys, exclude)
    members = pl.DataFrame({"key": keys[in_seed]}).join(seed, on="key", maintain_order="left")
    member_weight = np.ones(len(keys))
    if "value" in seed.columns:
        member_weight[in_seed] = _weights_by_value(members["value"])
    joined = None
    if "date" in seed.columns:
        joined = np.full(len(keys), "NaT", "datetime64[D]")
        joined[in_seed] = members["date"].dt.date().to_numpy()
    return ExpansionRequest(
        seed=in_seed,
        member_weight=member_weight,
        unlike=is_unlike,
        excluded=excluded,
        eligible=~in_seed & ~excluded & ~is_unlike,
        joined=joined,
    )


def _weights_by_value(values: pl.Series) -> Array:
    """Weights in proportion to value, clipped so that one very large spender cannot outweigh the rest."""
    positive = values.filter(values > 0).to_numpy()
    if not len(positive):
        return np.ones(len(values))
    ceiling = np.quantile(positive, 0.95, method="lower")
    filled = values.fill_null(float(np.median(positive))).to_numpy()
    return filled.clip(ceiling / 100, ceiling)

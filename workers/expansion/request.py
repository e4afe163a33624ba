"""Who is who in one expansion."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from workers.core.matrices import Array
from workers.history.definition import Definition

NOBODY = pl.DataFrame(schema={"key": pl.UInt32})


@dataclass(frozen=True)
class Request:
    """Each array has a row per user; `worth` weighs the seed's members."""

    seed: Array
    worth: Array
    unlike: Array
    # Those whom the marketer named, to be left out.
    excluded: Array
    # Who may be listed, after exclusions and filters.
    eligible: Array
    # Inputs that are known to have defined the seed: `block`, `field`, and `value` or null for any.
    reads: pl.DataFrame | None = None
    # For housing, employment or credit, which may not go by age, gender or postcode.
    restricted: bool = False
    # What a rule says of whom it picked.
    definition: Definition | None = None
    # The day on which each member joined, where the seed's file says. NaT for anyone else.
    joined: Array | None = None

    @cached_property
    def others(self) -> Array:
        """Whom the seed is compared with. The seed is not filtered, so they must not be either."""
        return ~self.seed & ~self.unlike


def read_people(folder: Path | None, name: str = "people") -> pl.DataFrame:
    path = folder and folder / f"{name}.parquet"
    return pl.read_parquet(path) if path and path.exists() else NOBODY


def read_reads(seed: Path) -> pl.DataFrame | None:
    return pl.read_parquet(path) if (path := seed / "reads.parquet").exists() else None


def among(keys: Array, *groups: pl.DataFrame) -> Array:
    """For each key, whether it is in any of these groups of people."""
    return np.isin(keys, pl.concat([people["key"] for people in (NOBODY, *groups)]).to_numpy())


def make_request(
    keys: Array, seed: pl.DataFrame, exclude: pl.DataFrame = NOBODY, unlike: pl.DataFrame = NOBODY
) -> Request:
    """`seed` may have each member's `value` and `date`."""
    in_seed = among(keys, seed)
    is_unlike = among(keys, unlike) & ~in_seed
    excluded = among(keys, exclude)
    request = Request(in_seed, np.ones(len(keys)), is_unlike, excluded, ~in_seed & ~excluded & ~is_unlike)
    members = pl.DataFrame({"key": keys[in_seed]}).join(seed, on="key", maintain_order="left")
    if "value" in seed.columns:
        request.worth[in_seed] = _worth(members["value"])
    if "date" in seed.columns:
        joined = np.full(len(keys), "NaT", "datetime64[D]")
        joined[in_seed] = members["date"].dt.date().to_numpy()
        request = replace(request, joined=joined)
    return request


def _worth(values: pl.Series) -> Array:
    """In proportion to value, within bounds: one whale must not become the whole seed."""
    positive = values.filter(values > 0).to_numpy()
    if not len(positive):
        return np.ones(len(values))
    ceiling = np.quantile(positive, 0.95, method="lower")
    return values.fill_null(float(np.median(positive))).to_numpy().clip(ceiling / 100, ceiling)

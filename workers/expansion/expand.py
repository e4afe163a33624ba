"""The stage that ranks everyone by their likeness to a seed."""

from pathlib import Path

import numpy as np
import polars as pl

from workers.errors import BadInput
from workers.expansion.space import Space
from workers.manifest import Summary, read_manifest
from workers.matrices import Array
from workers.tables.limits import MIN_SEED

RANKING = "ranking.parquet"


def expand(out: Path, build: Path, seed: Path, exclude: Path | None, method: str) -> Summary:
    """Write the whole ranking, so that an export of any size needs no more scoring."""
    built = Space.open(build)
    in_seed = np.isin(built.keys, _keys(seed))
    seed_rows = np.flatnonzero(in_seed & built.has_data)
    if len(seed_rows) < MIN_SEED:
        raise BadInput(
            f"The current build has data on only {len(seed_rows)} of this seed's people, and needs at least "
            f"{MIN_SEED}. If they were loaded since, build the universe again."
        )
    excluded = np.isin(built.keys, _keys(exclude)) & ~in_seed if exclude else np.zeros_like(in_seed)
    rows = np.flatnonzero(~in_seed & ~excluded)
    if not len(rows):
        raise BadInput("The seed and the exclusions cover everyone in the universe, so nobody is left to find.")
    scores = cosine(built.vectors, seed_rows)
    scores[~built.has_data] = -1
    rows = rows[np.lexsort((built.tiebreak[rows], -scores[rows], ~built.has_data[rows]))]
    pl.DataFrame({"key": built.keys[rows], "score": scores[rows]}).write_parquet(out / RANKING)
    return {
        "seed_with_data": len(seed_rows),
        "excluded": int(excluded.sum()),
        "exclude_match": exclude and read_manifest(exclude),
        "ranked": len(rows),
    }


def cosine(vectors: Array, seed_rows: Array) -> Array:
    centre = vectors[seed_rows].mean(axis=0)
    # Rounded, so that users with the same data tie whichever way the last bit fell.
    return (vectors @ (centre / max(float(np.linalg.norm(centre)), 1e-12))).round(6)


def _keys(people: Path) -> Array:
    return pl.read_parquet(people / "people.parquet")["key"].to_numpy()

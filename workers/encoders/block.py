"""What an encoder hands to fusion."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from workers.manifest import Summary
from workers.matrices import Array, Sparse, save_sparse, standardise, tally

Tables = dict[str, pl.LazyFrame]
THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass
class Inputs:
    """The block's raw material. `names` has a row per column: its `field`, `value` and `kind`."""

    matrix: Sparse
    names: pl.DataFrame


@dataclass
class Block:
    """Views of the users that an encoder has data for. Every array has a row per key."""

    keys: Array
    parts: dict[str, Array]
    inputs: Inputs | None = None
    graph: Sparse | None = None
    # Its share of variance beside the other blocks: less than one only where it has little to say.
    weight: float = 1.0
    facts: Summary = field(default_factory=dict)


def rows_of(user_keys: pl.Series) -> tuple[Array, Array]:
    """The distinct keys in order, and each entry's row among them."""
    keys = user_keys.unique().sort().to_numpy()
    return keys, np.searchsorted(keys, user_keys.to_numpy())


def bag(rows: Array, values: pl.Series, weights: Array | float, height: int) -> tuple[Sparse, pl.Series]:
    """A matrix with a column per distinct value, and those values."""
    distinct = values.unique().sort()
    columns = values.replace_strict(distinct, np.arange(len(distinct)), return_dtype=pl.Int32).to_numpy()
    return tally(rows, columns, weights, (height, len(distinct))), distinct


def input_names(kind: str, field: str | pl.Series, values: pl.Series) -> pl.DataFrame:
    return values.cast(pl.String).to_frame("value").with_columns(field=pl.lit(field), kind=pl.lit(kind))


def save_block(folder: Path, block: Block) -> Summary:
    parts = {name: standardise(vectors) for name, vectors in block.parts.items()}
    parts = {name: vectors for name, vectors in parts.items() if vectors.any()}
    if not parts:
        return {"users": 0}
    np.save(folder / "keys.npy", block.keys)
    for name, vectors in parts.items():
        np.save(folder / f"{name}.npy", vectors)
    if block.inputs:
        save_sparse(folder, "inputs", block.inputs.matrix)
        block.inputs.names.write_parquet(folder / "inputs.parquet")
    if block.graph is not None:
        save_sparse(folder, "graph", block.graph)
    return {
        "users": int(np.any([vectors.any(axis=1) for vectors in parts.values()], axis=0).sum()),
        "parts": {name: vectors.shape[1] for name, vectors in parts.items()},
        "inputs": block.inputs.names.height if block.inputs else 0,
        "weight": block.weight,
        "graph": block.graph is not None,
        **block.facts,
    }

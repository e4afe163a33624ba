"""What an encoder hands to fusion."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl

from workers.core.array_files import appending, save_sparse
from workers.core.manifest import Summary
from workers.core.matrices import CHUNK, Array, Sparse, Standard, tally
from workers.core.parallel import spans
from workers.encoders.stages import BlockResult
from workers.reading.values import looked_up

Tables = dict[str, pl.LazyFrame]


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
    present = np.bincount(entries := user_keys.to_numpy()) > 0
    return np.flatnonzero(present).astype(np.uint32), (np.cumsum(present, dtype=np.int32) - 1)[entries]


def bag(rows: Array, values: pl.Series, weights: Array | float, height: int) -> tuple[Sparse, pl.Series]:
    """A matrix with a column per distinct value, and those values."""
    distinct = values.unique().sort()
    columns = looked_up(values, distinct, pl.int_range(len(distinct), dtype=pl.Int32, eager=True)).to_numpy()
    return tally(rows, columns, weights, (height, len(distinct))), distinct


def input_names(kind: str, field: str | pl.Series, values: pl.Series) -> pl.DataFrame:
    return values.cast(pl.String).to_frame("value").with_columns(field=pl.lit(field), kind=pl.lit(kind))


def save_block(folder: Path, block: Block) -> BlockResult:
    standards = {name: Standard.fit(vectors) for name, vectors in block.parts.items()}
    parts = {name: vectors for name, vectors in block.parts.items() if standards[name].factor}
    if not parts:
        return {"users": 0}
    for name, vectors in parts.items():
        with appending(folder, name, vectors.shape, np.float16) as append:
            for span in spans(len(vectors), CHUNK):
                append(standards[name](vectors[span]))
    np.save(folder / "keys.npy", block.keys)
    np.save(folder / "known.npy", known := np.any([vectors.any(axis=1) for vectors in parts.values()], axis=0))
    if block.inputs:
        save_sparse(folder, "inputs", block.inputs.matrix)
        block.inputs.names.write_parquet(folder / "inputs.parquet")
    if block.graph is not None:
        save_sparse(folder, "graph", block.graph)
    result = {
        "users": int(known.sum()),
        "parts": {name: vectors.shape[1] for name, vectors in parts.items()},
        "inputs": block.inputs.names.height if block.inputs else 0,
        "weight": block.weight,
        "graph": block.graph is not None,
        **block.facts,
    }
    return cast(BlockResult, result)

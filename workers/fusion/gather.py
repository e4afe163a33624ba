"""Lay the encoders' blocks side by side, with a row for every user of the version."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import scipy.sparse as sp
from numpy.lib.format import open_memmap

from workers.manifest import Summary, read_manifest
from workers.matrices import Array, Sparse, factors, load_array, load_sparse, row_means, standardise, tally

NEIGHBOURS_WIDTH = 128
SAMPLE = 20_000


@dataclass
class Encoded:
    """An encoder's result, and the version's row for each of its users."""

    name: str
    folder: Path
    summary: Summary
    rows: Array
    users: int

    @classmethod
    def open(cls, name: str, folder: Path, keys: Array) -> "Encoded | None":
        summary = read_manifest(folder)
        if not summary["users"]:
            return None
        return cls(name, folder, summary, np.searchsorted(keys, load_array(folder, "keys")), len(keys))

    def spread(self) -> Sparse:
        """The matrix that moves the encoder's rows to the version's."""
        return tally(self.rows, np.arange(len(self.rows)), 1, (self.users, len(self.rows)))


def gather_graph(encoded: list[Encoded]) -> Sparse | None:
    for block in encoded:
        if block.summary["graph"]:
            return (block.spread() @ load_sparse(block.folder, "graph") @ block.spread().T).tocsr()
    return None


def gather_inputs(encoded: list[Encoded], users: int) -> tuple[Sparse, pl.DataFrame]:
    matrices = [sp.csr_array((users, 0), dtype=np.float32)]
    names = [pl.DataFrame(schema=dict.fromkeys(("value", "field", "kind", "block"), pl.String))]
    for block in [block for block in encoded if block.summary["inputs"]]:
        matrix = load_sparse(block.folder, "inputs")
        length = np.sqrt(np.square(matrix.data).sum(dtype=np.float64) / block.summary["users"])
        matrices.append(block.spread() @ matrix / np.float32(length / block.summary["weight"] ** 0.5))
        names.append(pl.read_parquet(block.folder / "inputs.parquet").with_columns(block=pl.lit(block.name)))
    return sp.hstack(matrices, format="csr"), pl.concat(names)


def gather_blocks(path: Path, encoded: list[Encoded], graph: Sparse | None) -> tuple[Array, list[Summary]]:
    """Write the blocks with equal variance. Also says which columns hold each part."""
    parts: list[Summary] = []

    def add_part(block: str, name: str, width: int) -> None:
        start = parts[-1]["stop"] if parts else 0
        parts.append({"block": block, "name": name, "start": start, "stop": start + width})

    own = [block for block in encoded if not block.summary["graph"]]
    by_name = {block.name: block for block in [*own, *encoded]}
    for block in by_name.values():
        for name, width in block.summary["parts"].items():
            add_part(block.name, name, width)
    own_width = sum(sum(block.summary["parts"].values()) for block in own)
    users = encoded[0].users
    if graph is not None and own:
        add_part("neighbours", "mean", min(NEIGHBOURS_WIDTH, own_width, users))

    blocks = open_memmap(path, "w+", np.float32, (users, parts[-1]["stop"]))
    for part in parts:
        columns = slice(part["start"], part["stop"])
        if source := by_name.get(part["block"]):
            share = (source.summary["weight"] / len(source.summary["parts"])) ** 0.5
            blocks[source.rows, columns] = load_array(source.folder, part["name"]) * np.float32(share)
        elif graph is not None:
            blocks[:, columns] = _neighbours(blocks[:, :own_width], graph, part["stop"] - part["start"])
    return blocks, parts


def _neighbours(own: Array, graph: Sparse, width: int) -> Array:
    """The mean of my neighbours' blocks, which also speaks for users who have none of their own."""
    sample = own[:: max(1, len(own) // SAMPLE)]
    return standardise(row_means(graph) @ (own @ factors(sample, width)[0]))

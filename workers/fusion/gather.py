"""Lay the encoders' blocks side by side, with a row for every user of the version."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path

import numpy as np
import polars as pl
import scipy.sparse as sp

from workers.core.array_files import load_array, load_sparse, widened
from workers.core.errors import BadInput
from workers.core.manifest import Summary, read_manifest
from workers.core.matrices import Array, Sparse, factors, product, row_means, spaced
from workers.core.parallel import spans
from workers.encoders.block import Block, save_block
from workers.encoders.stages import BlockResult

NEIGHBOURS_WIDTH = 128


@dataclass
class Encoded:
    """An encoder's result, and the version's row for each of its users."""

    name: str
    folder: Path
    summary: Summary
    rows: Array
    users: int

    @cached_property
    def places(self) -> Array:
        """For each of the version's rows, the encoder's, or -1."""
        places = np.full(self.users, -1, np.int32)
        places[self.rows] = np.arange(len(self.rows))
        return places

    @cached_property
    def arrays(self) -> list[Array]:
        return [load_array(self.folder, part) for part in self.summary["parts"]]

    def sparse(self, name: str) -> Sparse:
        """One of its matrices, with an empty row for each user whom it lacks."""
        matrix = load_sparse(self.folder, name)
        ends = np.zeros(self.users + 1, matrix.indptr.dtype)
        ends[self.rows + 1] = matrix.indptr[1:]
        return sp.csr_array((matrix.data, matrix.indices, np.maximum.accumulate(ends)), (self.users, matrix.shape[1]))


@dataclass
class Blocks:
    """The blocks with equal variance, as one matrix whose rows are read when they are asked for."""

    encoded: list[Encoded]
    keys: Array

    @classmethod
    def open(cls, version: Path, folders: dict[str, Path], neighbours: Path | None = None) -> "Blocks":
        keys = pl.read_parquet(version / "members.parquet")["key"].to_numpy()
        encoded = []
        for name, folder in {**folders, "neighbours": neighbours}.items():
            if folder and (summary := read_manifest(folder))["users"]:
                encoded.append(
                    Encoded(name, folder, summary, np.searchsorted(keys, load_array(folder, "keys")), len(keys))
                )
        if not encoded:
            raise BadInput(
                "Nothing in these tables tells users apart. "
                "Add profile columns, labels, posts, images, edges or events."
            )
        return cls(encoded, keys)

    @property
    def users(self) -> int:
        return len(self.keys)

    @property
    def widths(self) -> list[int]:
        return [sum(block.summary["parts"].values()) for block in self.encoded]

    @property
    def parts(self) -> list[Summary]:
        """Which columns hold each part."""
        named = [(block.name, name, width) for block in self.encoded for name, width in block.summary["parts"].items()]
        stops = accumulate(width for _, _, width in named)
        return [
            {"block": block, "name": name, "start": stop - width, "stop": stop}
            for (block, name, width), stop in zip(named, stops, strict=True)
        ]

    @cached_property
    def known(self) -> Array:
        """The rows of users with any data."""
        known = np.zeros(self.users, bool)
        for block in self.encoded:
            known[block.rows] |= load_array(block.folder, "known")
        return np.flatnonzero(known)

    def __getitem__(self, rows: Array) -> Array:
        found = np.empty((len(rows), sum(self.widths)), np.float32)
        start = 0
        for block in self.encoded:
            places = block.places[rows]
            share = np.float32(block.summary["weight"] / len(block.arrays)) ** 0.5 * (places >= 0)[:, None]
            for array in block.arrays:
                np.multiply(widened(array[places]), share, out=found[:, start : start + array.shape[1]])
                start += array.shape[1]
        return found


def gather_graph(blocks: Blocks) -> Sparse | None:
    for block in blocks.encoded:
        if block.summary["graph"]:
            links = block.sparse("graph")
            columns = block.rows.astype(np.int32)[links.indices]
            return sp.csr_array((links.data, columns, links.indptr), (blocks.users, blocks.users))
    return None


def gather_inputs(blocks: Blocks) -> tuple[Sparse, pl.DataFrame]:
    matrices = [sp.csr_array((blocks.users, 0), dtype=np.float32)]
    names = [pl.DataFrame(schema=dict.fromkeys(("value", "field", "kind", "block"), pl.String))]
    for block in [block for block in blocks.encoded if block.summary["inputs"]]:
        matrix = block.sparse("inputs")
        length = np.sqrt(np.square(matrix.data).sum(dtype=np.float64) / block.summary["users"])
        matrix.data = matrix.data * np.float32(block.summary["weight"] ** 0.5 / length)
        matrices.append(matrix)
        names.append(pl.read_parquet(block.folder / "inputs.parquet").with_columns(block=pl.lit(block.name)))
    return sp.hstack(matrices, format="csr"), pl.concat(names)


def write_neighbours(out: Path, blocks: Blocks) -> BlockResult:
    """The mean of my neighbours' blocks, which also speaks for users who have none of their own."""
    own = Blocks([b for b in blocks.encoded if not b.summary["graph"]], blocks.keys)
    graph = gather_graph(blocks)
    if graph is None or not own.encoded:
        return {"users": 0}
    basis = factors(own[spaced(own.known)], NEIGHBOURS_WIDTH)[0]
    rows = np.arange(own.users)
    reduced = np.vstack([own[rows[span]] @ basis for span in spans(own.users, 8192)])
    return save_block(out, Block(blocks.keys, {"mean": product(row_means(graph), reduced)}))

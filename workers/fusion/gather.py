"""Lay the encoders' blocks side by side, with a row for every user of the version."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
import scipy.sparse as sp

from workers.core.array_files import load_array, load_sparse, widened
from workers.core.errors import BadInput
from workers.core.manifest import Summary, read_manifest
from workers.core.matrices import Array, Sparse, even_sample, product, randomised_svd, row_means
from workers.core.parallel import spans
from workers.encoders.block import Block
from workers.encoders.block_files import save_block
from workers.encoders.stages import BlockResult
from workers.fusion.stages import PartColumns
from workers.universe.version import MEMBERS

NEIGHBOURS_WIDTH = 128
# How many users' blocks are held in memory at once.
CHUNK = 8192


@dataclass
class StoredBlock:
    """A block that an encoder saved. It has rows only for the users that the encoder had data on."""

    name: str
    folder: Path
    # The encoder's `BlockResult`.
    summary: Summary
    # For each of the block's rows, the same user's row in the version.
    version_rows: Array
    version_users: int

    @cached_property
    def block_rows(self) -> Array:
        """For each of the version's rows, the same user's row in the block, or -1."""
        rows = np.full(self.version_users, -1, np.int32)
        rows[self.version_rows] = np.arange(len(self.version_rows))
        return rows

    @cached_property
    def parts(self) -> list[Array]:
        return [load_array(self.folder, part) for part in self.summary["parts"]]

    def sparse(self, name: str) -> Sparse:
        """Its "inputs" or its "graph", with a row for each of the version's users. Those whom it lacks are empty."""
        matrix = load_sparse(self.folder, name)
        indptr = np.zeros(self.version_users + 1, matrix.indptr.dtype)
        indptr[self.version_rows + 1] = matrix.indptr[1:]
        # An empty row ends where the row before it does.
        indptr = np.maximum.accumulate(indptr)
        return sp.csr_array((matrix.data, matrix.indices, indptr), shape=(self.version_users, matrix.shape[1]))


@dataclass
class Blocks:
    """All blocks side by side, as a matrix whose rows are read on demand: `blocks[rows]`.

    Each block is scaled so that its variance is its weight, shared equally among its parts.
    """

    stored: list[StoredBlock]
    # The keys of the version's users, ascending.
    keys: Array

    @classmethod
    def open(cls, version: Path, folders: dict[str, Path], neighbours: Path | None = None) -> "Blocks":
        """`folders` are the encoders' results by name. `neighbours` is the folder that `write_neighbours` filled."""
        if neighbours:
            folders = {**folders, "neighbours": neighbours}
        keys = pl.read_parquet(version / MEMBERS)["key"].to_numpy()
        stored = []
        for name, folder in folders.items():
            summary = read_manifest(folder)
            if summary["users"]:
                version_rows = np.searchsorted(keys, load_array(folder, "keys"))
                stored.append(StoredBlock(name, folder, summary, version_rows, version_users=len(keys)))
        if not stored:
            raise BadInput(
                "Nothing in these tables tells users apart. "
                "Add profile columns, labels, posts, images, edges or events."
            )
        return cls(stored, keys)

    @property
    def users(self) -> int:
        return len(self.keys)

    @property
    def widths(self) -> list[int]:
        """How many columns each block has."""
        return [sum(block.summary["parts"].values()) for block in self.stored]

    @property
    def part_columns(self) -> list[PartColumns]:
        columns = []
        start = 0
        for block in self.stored:
            for name, width in block.summary["parts"].items():
                columns.append(PartColumns(block=block.name, name=name, start=start, stop=start + width))
                start += width
        return columns

    @cached_property
    def rows_with_data(self) -> Array:
        has_data = np.zeros(self.users, bool)
        for block in self.stored:
            has_data[block.version_rows] |= load_array(block.folder, "known")
        return np.flatnonzero(has_data)

    def __getitem__(self, rows: Array) -> Array:
        features = np.empty((len(rows), sum(self.widths)), np.float32)
        start = 0
        for block in self.stored:
            block_rows = block.block_rows[rows]
            variance_per_part = np.float32(block.summary["weight"] / len(block.parts))
            # A user whom the block lacks has the row -1. That reads its last row, which a scale of zero wipes out.
            in_block = block_rows >= 0
            scale = variance_per_part**0.5 * in_block[:, None]
            for part in block.parts:
                stop = start + part.shape[1]
                np.multiply(widened(part[block_rows]), scale, out=features[:, start:stop])
                start = stop
        return features


def gather_graph(blocks: Blocks) -> Sparse | None:
    """The social graph, with a row and a column for each of the version's users, or None if no block has one."""
    for block in blocks.stored:
        if block.summary["graph"]:
            links = block.sparse("graph")
            columns = block.version_rows.astype(np.int32)[links.indices]
            return sp.csr_array((links.data, columns, links.indptr), shape=(blocks.users, blocks.users))
    return None


def gather_inputs(blocks: Blocks) -> tuple[Sparse, pl.DataFrame]:
    """Every block's inputs side by side, and their names with a `block` column.

    Each block is scaled so that the mean squared length of its rows is its weight.
    """
    # Both start with an empty entry, for a build in which no block has inputs.
    matrices = [sp.csr_array((blocks.users, 0), dtype=np.float32)]
    names = [pl.DataFrame(schema=dict.fromkeys(("value", "field", "kind", "block"), pl.String))]
    for block in blocks.stored:
        if not block.summary["inputs"]:
            continue
        matrix = block.sparse("inputs")
        rms_length = np.sqrt(np.square(matrix.data).sum(dtype=np.float64) / block.summary["users"])
        matrix.data = matrix.data * np.float32(block.summary["weight"] ** 0.5 / rms_length)
        matrices.append(matrix)
        names.append(pl.read_parquet(block.folder / "inputs.parquet").with_columns(block=pl.lit(block.name)))
    return sp.hstack(matrices, format="csr"), pl.concat(names)


def write_neighbours(out: Path, blocks: Blocks) -> BlockResult:
    """Save one more block: for each user, the mean of their neighbours' other blocks, reduced by SVD.

    It also describes users who have links but no data of their own.
    """
    graph = gather_graph(blocks)
    others = Blocks([block for block in blocks.stored if not block.summary["graph"]], blocks.keys)
    if graph is None or not others.stored:
        return BlockResult(users=0)
    basis, _ = randomised_svd(others[even_sample(others.rows_with_data)], NEIGHBOURS_WIDTH)
    everyone = np.arange(others.users)
    reduced = np.vstack([others[everyone[span]] @ basis for span in spans(others.users, CHUNK)])
    neighbour_means = product(row_means(graph), reduced)
    return save_block(out, Block(blocks.keys, parts={"mean": neighbour_means}))

"""The last stages of a build, which write the user vectors and whatever else every expansion needs.

On one worker, `fuse` does everything. With several, `fit_layers` runs first, then `score_users` for each shard of the
users, and `fuse` only joins their results.
"""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import polars as pl

from workers.core import progress
from workers.core.array_files import appending, load_array, save_sparse
from workers.core.manifest import write_manifest
from workers.core.matrices import Whitening, even_sample, unit_rows
from workers.core.parallel import spans
from workers.core.stages import NoResult
from workers.encoders.stages import BlockResult
from workers.fusion.gather import CHUNK, Blocks, gather_graph, gather_inputs, write_neighbours
from workers.fusion.network import Fusion, train_fusion
from workers.fusion.space import WHITENING_DAMPING, Space
from workers.fusion.stages import FIT_LAYERS, FUSE, SCORE_USERS, FuseInput, FuseResult, FusionInput, ScoreUsersInput
from workers.universe.version import MEMBERS

LAYERS_FILE = "layers.safetensors"
WHITENING_FILE = "whitening.npz"
# The arrays with a row for each user. The largest, "blocks", is float16 to halve its size. Those that an expansion
# reads in full are float32, which needs no conversion.
USER_ARRAYS = {"blocks": np.float16, "vectors": np.float32, "whitened": np.float32, "has_data": np.bool_}


@FUSE.implement
def fuse(out: Path, given: FuseInput) -> FuseResult:
    if given.fitted:
        _join_shards(out, given.scored)
        return _finish_build(out, given.fusion, given.fitted)
    with tempfile.TemporaryDirectory() as scratch:
        fitted = Path(scratch)
        fit_layers(fitted, given.fusion)
        score_users(out, ScoreUsersInput(given.fusion, fitted, shard=0, shards=1))
        return _finish_build(out, given.fusion, fitted)


@FIT_LAYERS.implement
def fit_layers(out: Path, given: FusionInput) -> BlockResult:
    """Save the trained layers and the whitening. The same folder holds the neighbours' block, which is the result."""
    neighbours = write_neighbours(out, Blocks.open(given.members.path, given.blocks))
    # Written early, so that the next line can open the folder as a block.
    write_manifest(out, neighbours)
    blocks = Blocks.open(given.members.path, given.blocks, neighbours=out)
    network = train_fusion(blocks, given.settings)
    sample = blocks[even_sample(blocks.rows_with_data)]
    network.centre_on(sample)
    network.save(out / LAYERS_FILE)
    whitening = Whitening.fit(sample, damping=WHITENING_DAMPING)
    np.savez(out / WHITENING_FILE, turn=whitening.turn, mean=whitening.mean, factor=whitening.factor)
    return neighbours


@SCORE_USERS.implement
def score_users(out: Path, given: ScoreUsersInput) -> NoResult:
    """Write each of USER_ARRAYS for one shard of the users."""
    settings = given.fusion.settings
    blocks = Blocks.open(given.fusion.members.path, given.fusion.blocks, neighbours=given.fitted)
    network = Fusion.load(given.fitted / LAYERS_FILE, blocks.widths, settings)
    whitening = Whitening(**np.load(given.fitted / WHITENING_FILE))
    rows = np.array_split(np.arange(blocks.users), given.shards)[given.shard]
    shapes = {
        "blocks": (len(rows), sum(blocks.widths)),
        "vectors": (len(rows), settings.vector_width),
        "whitened": (len(rows), len(whitening.mean)),
        "has_data": (len(rows),),
    }
    with ExitStack() as files:
        append_to = {}
        for name, dtype in USER_ARRAYS.items():
            append_to[name] = files.enter_context(appending(out, name, shapes[name], dtype))
        for span in spans(len(rows), CHUNK):
            features = blocks[rows[span]]
            has_data = np.asarray(features.any(axis=1))
            append_to["blocks"](features)
            append_to["vectors"](unit_rows(network.vectors(features)) * has_data[:, None])
            append_to["whitened"](whitening(features))
            append_to["has_data"](has_data)
            progress.report(0.5 + 0.4 * span.stop / len(rows))
    return {}


def _join_shards(out: Path, shards: Sequence[Path]) -> None:
    """Concatenate each of USER_ARRAYS across the results of `score_users`."""
    users = sum(len(load_array(shard, "has_data")) for shard in shards)
    for name, dtype in USER_ARRAYS.items():
        row_shape = load_array(shards[0], name).shape[1:]
        with appending(out, name, (users, *row_shape), dtype) as append:
            for shard in shards:
                append(load_array(shard, name))


def _finish_build(out: Path, fusion: FusionInput, fitted: Path) -> FuseResult:
    """Add the rest of what `Space.open` reads to a folder that already has USER_ARRAYS."""
    blocks = Blocks.open(fusion.members.path, fusion.blocks, neighbours=fitted)
    members = pl.read_parquet(fusion.members.path / MEMBERS)
    np.save(out / "keys.npy", members["key"].to_numpy())
    np.save(out / "tiebreak.npy", members["tiebreak"].to_numpy())
    matrix, names = gather_inputs(blocks)
    save_sparse(out, "inputs", matrix)
    names.write_parquet(out / "inputs.parquet")
    del matrix  # Frees its memory for the graph.
    graph = gather_graph(blocks)
    if graph is not None:
        save_sparse(out, "graph", graph)
    result = FuseResult(
        users=blocks.users,
        with_data=int(load_array(out, "has_data").sum()),
        parts=blocks.part_columns,
        graph=graph is not None,
    )
    Space.open(out, dict(result)).save_totals(out)
    return result

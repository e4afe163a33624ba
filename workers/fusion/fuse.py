"""The end of a build: the user vectors, and all that an expansion would otherwise repeat.

`fuse` does it all, unless workers have shared the most of it: `fit`, then `score` for each shard of the users.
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
from workers.core.matrices import Whitening, spaced, unit_rows
from workers.core.parallel import spans
from workers.core.stages import NoResult
from workers.encoders.stages import BlockResult
from workers.fusion.gather import Blocks, gather_graph, gather_inputs, write_neighbours
from workers.fusion.network import Fusion, train_fusion
from workers.fusion.space import WHITENING, Space
from workers.fusion.stages import FIT_LAYERS, FUSE, SCORE_USERS, FuseInput, FuseResult, FusionInput, ScoreUsersInput

CHUNK = 8192
# Half precision halves the largest file. What a pass over everyone reads stays as the processor wants it.
PER_USER = {"blocks": np.float16, "vectors": np.float32, "whitened": np.float32, "has_data": np.bool_}


@FUSE.implement
def fuse(out: Path, given: FuseInput) -> FuseResult:
    fusion = given.fusion
    with tempfile.TemporaryDirectory() as scratch:
        fitted = given.fitted
        if not fitted:
            fitted = Path(scratch)
            fit(fitted, fusion)
            score(out, ScoreUsersInput(fusion, fitted, shard=0, shards=1))
        blocks = Blocks.open(fusion.members.path, fusion.blocks, fitted)
        return _assemble(out, fusion.members.path, blocks, given.scored)


@FIT_LAYERS.implement
def fit(out: Path, given: FusionInput) -> BlockResult:
    """The layers and the whitening. The folder is also the block of each user's neighbours."""
    neighbours = write_neighbours(out, Blocks.open(given.members.path, given.blocks))
    write_manifest(out, neighbours)
    inputs = Blocks.open(given.members.path, given.blocks, out)
    network = train_fusion(inputs, given.settings)
    sample = inputs[spaced(inputs.known)]
    network.centre_on(sample)
    network.save(out / "layers.safetensors")
    np.savez(out / "whitening.npz", **vars(Whitening.fit(sample, WHITENING)))
    return neighbours


@SCORE_USERS.implement
def score(out: Path, given: ScoreUsersInput) -> NoResult:
    inputs = Blocks.open(given.fusion.members.path, given.fusion.blocks, given.fitted)
    chosen = given.fusion.settings
    network = Fusion.load(given.fitted / "layers.safetensors", inputs.widths, chosen)
    whitening = Whitening(**np.load(given.fitted / "whitening.npz"))
    rows = np.array_split(np.arange(inputs.users), given.shards)[given.shard]
    widths = {"blocks": [sum(inputs.widths)], "vectors": [chosen.vector_width], "whitened": [len(whitening.mean)]}
    with ExitStack() as files:
        append = {
            name: files.enter_context(appending(out, name, (len(rows), *widths.get(name, [])), dtype))
            for name, dtype in PER_USER.items()
        }
        for span in spans(len(rows), CHUNK):
            side_by_side = inputs[rows[span]]
            has_data = np.asarray(side_by_side.any(axis=1))
            append["blocks"](side_by_side)
            append["vectors"](unit_rows(network.vectors(side_by_side)) * has_data[:, None])
            append["whitened"](whitening(side_by_side))
            append["has_data"](has_data)
            progress.report(0.5 + 0.4 * span.stop / len(rows))
    return {}


def _assemble(out: Path, version: Path, inputs: Blocks, scored: Sequence[Path]) -> FuseResult:
    for name, dtype in PER_USER.items() if scored else ():
        with appending(out, name, (inputs.users, *load_array(scored[0], name).shape[1:]), dtype) as append:
            for shard in scored:
                append(load_array(shard, name))
    members = pl.read_parquet(version / "members.parquet")
    np.save(out / "keys.npy", members["key"].to_numpy())
    np.save(out / "tiebreak.npy", members["tiebreak"].to_numpy())
    matrix, names = gather_inputs(inputs)
    save_sparse(out, "inputs", matrix)
    names.write_parquet(out / "inputs.parquet")
    del matrix
    if (graph := gather_graph(inputs)) is not None:
        save_sparse(out, "graph", graph)
    with_data = int(load_array(out, "has_data").sum())
    summary: FuseResult = {
        "users": inputs.users,
        "with_data": with_data,
        "parts": inputs.parts,
        "graph": graph is not None,
    }
    Space.open(out, dict(summary)).save_totals(out)
    return summary

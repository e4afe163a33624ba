"""The last stage of a build: the user vectors, and all that an expansion would otherwise repeat."""

from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.lib.format import open_memmap

from workers.errors import BadInput
from workers.expansion.space import WHITENING
from workers.fusion.gather import Encoded, gather_blocks, gather_graph, gather_inputs
from workers.fusion.network import train_fusion
from workers.manifest import Summary
from workers.matrices import Array, save_sparse, unit_rows, whiten
from workers.settings import Settings

CHUNK = 16_384


def fuse(out: Path, version: Path, blocks: dict[str, Path], settings: dict[str, Any]) -> Summary:
    members = pl.read_parquet(version / "members.parquet")
    keys = members["key"].to_numpy()
    encoded = [block for name, folder in blocks.items() if (block := Encoded.open(name, folder, keys))]
    if not encoded:
        raise BadInput(
            "Nothing in these tables tells users apart. Add profile columns, labels, posts, images, edges or events."
        )
    graph = gather_graph(encoded)
    side_by_side, parts = gather_blocks(out / "blocks.npy", encoded, graph)
    has_data = np.asarray(side_by_side.any(axis=1))
    widths = [sum(p["stop"] - p["start"] for p in group) for _, group in groupby(parts, lambda p: p["block"])]
    _write_vectors(out / "vectors.npy", side_by_side, has_data, widths, Settings(**settings))

    np.save(out / "whitened.npy", whiten(side_by_side, WHITENING))
    inputs, names = gather_inputs(encoded, len(keys))
    save_sparse(out, "inputs", inputs)
    names.write_parquet(out / "inputs.parquet")
    if graph is not None:
        save_sparse(out, "graph", graph)
    for name, array in {"keys": keys, "tiebreak": members["tiebreak"].to_numpy(), "has_data": has_data}.items():
        np.save(out / f"{name}.npy", array)
    return {"users": len(keys), "with_data": int(has_data.sum()), "parts": parts, "graph": graph is not None}


def _write_vectors(path: Path, blocks: Array, has_data: Array, widths: list[int], settings: Settings) -> None:
    network = train_fusion(blocks, np.flatnonzero(has_data), widths, settings)
    vectors = open_memmap(path, "w+", np.float32, (len(blocks), settings.vector_width))
    chunks = [slice(start, start + CHUNK) for start in range(0, len(blocks), CHUNK)]
    for chunk in chunks:
        vectors[chunk] = network.vectors(blocks[chunk]) * has_data[chunk, None]
    mean = vectors.sum(axis=0, dtype=np.float64) / has_data.sum()
    for chunk in chunks:
        vectors[chunk] = unit_rows(vectors[chunk] - mean) * has_data[chunk, None]

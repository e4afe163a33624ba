"""Array helpers that builds and expansions share, and how arrays lie on disk."""

from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

Array = NDArray[Any]
Sparse: TypeAlias = sp.csr_array


def tally(rows: Array, columns: Array, weights: Array | float, shape: tuple[int, int]) -> Sparse:
    """A sparse matrix in which repeated cells add up."""
    data = np.broadcast_to(np.asarray(weights, np.float32), len(rows))
    return sp.csr_array((data, (rows.astype(np.int32), columns.astype(np.int32))), shape=shape)


def scale_rows(matrix: Sparse, factors: Array) -> Sparse:
    data = matrix.data * np.repeat(factors.astype(np.float32), np.diff(matrix.indptr))
    return sp.csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def unit_rows(vectors: Array) -> Array:
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return (vectors / np.maximum(lengths, 1e-12)[:, None]).astype(np.float32, copy=False)


def unit_sparse_rows(matrix: Sparse) -> Sparse:
    return scale_rows(matrix, 1 / np.maximum(np.sqrt(matrix.multiply(matrix).sum(axis=1)), 1e-12))


def row_means(weights: Sparse) -> Sparse:
    """The matrix that takes each row's weighted mean of whatever it is multiplied with."""
    return scale_rows(weights, 1 / np.maximum(weights.sum(axis=1), 1e-12))


def holders(matrix: Sparse) -> Array:
    return np.bincount(matrix.indices, minlength=matrix.shape[1])


def tfidf(weights: Sparse) -> Sparse:
    rarity = np.log((1 + weights.shape[0]) / (1 + holders(weights))).astype(np.float32) + 1
    data = weights.data * rarity[weights.indices]
    return unit_sparse_rows(sp.csr_array((data, weights.indices, weights.indptr), shape=weights.shape))


def standardise(vectors: Array) -> Array:
    """Centre, and scale to a mean squared length of one. Rows of zeros mean "no data", and stay so."""
    present = vectors.any(axis=1)
    if not present.any():
        return vectors.astype(np.float32)
    centred = (vectors - vectors.sum(axis=0, dtype=np.float64) / present.sum()).astype(np.float32)
    centred[~present] = 0
    spread = np.sqrt(np.einsum("ij,ij->i", centred, centred).sum(dtype=np.float64) / present.sum())
    # Below this, all that differs is rounding, which must not be blown up into a signal.
    return centred * np.float32(1 / spread if spread > 1e-5 else 0)


def factors(matrix: Sparse | Array, width: int, rounds: int = 4) -> tuple[Array, Array]:
    """The leading right singular vectors (columns, width) and their values, by Halko et al. 2011."""
    width = min(width, *matrix.shape)
    basis = np.random.default_rng(0).standard_normal((matrix.shape[1], width + 10), np.float32)
    for _ in range(rounds):
        basis = np.linalg.qr(matrix.T @ (matrix @ basis))[0]
    projected = matrix @ basis
    squares, turn = np.linalg.eigh((projected.T @ projected).astype(np.float64))
    leading = np.argsort(-squares)[:width]
    return (basis @ turn[:, leading]).astype(np.float32), np.sqrt(np.maximum(squares[leading], 0))


def factorise(matrix: Sparse, width: int) -> Array:
    """Each row as a unit vector in the matrix's leading directions."""
    return unit_rows(matrix @ factors(matrix, width)[0])


def whiten(vectors: Array, damping: float, width: int = 256) -> Array:
    """Centred vectors with their strong directions evened out, at unit length, the strongest first.

    Directions with less than the share `damping` of the variance are mostly noise, and are not raised.
    """
    sample = np.ascontiguousarray(vectors[:: 1 + len(vectors) // 20_000])
    variances, directions = np.linalg.eigh((sample.T @ sample).astype(np.float64))
    shares = np.maximum(variances[::-1][:width], 0) / max(variances.sum(), 1e-12)
    turn = (directions[:, ::-1][:, :width] / np.sqrt(shares + damping)).astype(np.float32)
    return standardise(unit_rows(vectors @ turn))


def save_sparse(folder: Path, name: str, matrix: Sparse) -> None:
    """As plain arrays, which unlike .npz can be memory-mapped."""
    matrix.sort_indices()
    for piece in ("data", "indices", "indptr"):
        np.save(folder / f"{name}.{piece}.npy", getattr(matrix, piece))
    np.save(folder / f"{name}.shape.npy", matrix.shape)


def load_array(folder: Path, name: str) -> Array:
    return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))


def load_sparse(folder: Path, name: str) -> Sparse:
    *pieces, shape = (load_array(folder, f"{name}.{piece}") for piece in ("data", "indices", "indptr", "shape"))
    return sp.csr_array(tuple(pieces), shape=tuple(shape), copy=False)

"""Array helpers that builds and expansions share."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from workers.core.parallel import in_threads, spans

Array = NDArray[Any]
Sparse: TypeAlias = sp.csr_array
# Rows enough to fit on: a few dense directions, and the long tail of a sparse matrix.
DENSE_SAMPLE = 20_000
SPARSE_SAMPLE = 250_000
CHUNK = 32_768


def spaced(rows: Any, most: int = DENSE_SAMPLE) -> Any:
    """An even sample of an array's or a matrix's rows. Users are in the order of a hash."""
    return rows if rows.shape[0] <= most else rows[:: -(-rows.shape[0] // most)]


def product(matrix: Sparse | Array, dense: Array) -> Array:
    """`matrix @ dense` on all cores, where scipy would use one."""
    if isinstance(matrix, np.ndarray) or matrix.shape[0] <= CHUNK:
        return matrix @ dense
    dense = np.ascontiguousarray(dense)
    result = np.empty((matrix.shape[0], *dense.shape[1:]), np.result_type(matrix.dtype, dense))

    def fill(span: slice) -> None:
        # Set after it is made, since scipy's constructor would copy a small view of a large array.
        rows = sp.csr_array((span.stop - span.start, matrix.shape[1]))
        ends = matrix.indptr[span.start : span.stop + 1]
        rows.data = matrix.data[ends[0] : ends[-1]]
        rows.indices = matrix.indices[ends[0] : ends[-1]]
        rows.indptr = ends - ends[0]
        result[span] = rows @ dense

    in_threads(fill, spans(matrix.shape[0], CHUNK))
    return result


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
    squares = sp.csr_array((np.square(matrix.data), matrix.indices, matrix.indptr), shape=matrix.shape)
    return scale_rows(matrix, 1 / np.maximum(np.sqrt(squares.sum(axis=1)), 1e-12))


def row_means(weights: Sparse) -> Sparse:
    """The matrix that takes each row's weighted mean of whatever it is multiplied with."""
    return scale_rows(weights, 1 / np.maximum(weights.sum(axis=1), 1e-12))


def holders(matrix: Sparse) -> Array:
    return np.bincount(matrix.indices, minlength=matrix.shape[1])


def tfidf(weights: Sparse) -> Sparse:
    rarity = np.log((1 + weights.shape[0]) / (1 + holders(weights))).astype(np.float32) + 1
    data = weights.data * rarity[weights.indices]
    return unit_sparse_rows(sp.csr_array((data, weights.indices, weights.indptr), shape=weights.shape))


@dataclass(frozen=True)
class Standard:
    """Centres, and scales to a mean squared length of one. Rows of zeros mean "no data", and stay so."""

    mean: Array
    factor: float

    @classmethod
    def fit(cls, vectors: Array) -> "Standard":
        sample = vectors[spaced(np.flatnonzero(vectors.any(axis=1)), 100_000)]
        mean = (sample.sum(axis=0, dtype=np.float64) / max(1, len(sample))).astype(np.float32)
        spread = np.sqrt(np.square(sample - mean).sum(dtype=np.float64) / max(1, len(sample)))
        # Below this, all that differs is rounding, which must not be blown up into a signal.
        return cls(mean, float(1 / spread) if spread > 1e-5 else 0.0)

    def __call__(self, vectors: Array) -> Array:
        centred = np.subtract(vectors, self.mean, dtype=np.float32)
        centred *= np.float32(self.factor) * vectors.any(axis=1, keepdims=True)
        return centred


def standardise(vectors: Array) -> Array:
    return Standard.fit(vectors)(vectors)


def _gram(vectors: Array) -> Array:
    chunks = (vectors[span].astype(np.float64) for span in spans(len(vectors), CHUNK))
    return sum((chunk.T @ chunk for chunk in chunks), np.zeros((vectors.shape[1],) * 2))


def orthonormal(basis: Array) -> Array:
    """Through its Gram matrix: for a million rows that takes a second, and QR a minute."""
    squares, turn = np.linalg.eigh(_gram(basis))
    # Directions that are only rounding become zero.
    scale = (squares > squares[-1] * 1e-11) / np.sqrt(np.maximum(squares, 1e-30))
    return basis @ (turn * scale).astype(np.float32)


def factors(matrix: Sparse | Array, width: int, rounds: int = 4) -> tuple[Array, Array]:
    """The leading right singular vectors (columns, width) and their values, by Halko et al. 2011."""
    width, transposed = min(width, *matrix.shape), matrix.T.tocsr() if sp.issparse(matrix) else matrix.T  # type: ignore[union-attr]
    basis = np.random.default_rng(0).standard_normal((matrix.shape[1], width + 10), np.float32)
    for _ in range(rounds):
        basis = orthonormal(product(transposed, product(matrix, basis)))
    basis = orthonormal(basis)
    squares, turn = np.linalg.eigh(_gram(product(matrix, basis)))
    leading = np.argsort(-squares)[:width]
    return basis @ turn[:, leading].astype(np.float32), np.sqrt(np.maximum(squares[leading], 0))


def factorise(matrix: Sparse, width: int) -> Array:
    """Each row as a unit vector in the leading directions of a sample of them."""
    return unit_rows(product(matrix, factors(spaced(matrix, SPARSE_SAMPLE), width)[0]))


@dataclass(frozen=True)
class Whitening:
    """Evens out the strong directions of centred vectors, and puts the strongest first."""

    turn: Array
    mean: Array
    factor: float

    @classmethod
    def fit(cls, sample: Array, damping: float, width: int = 256) -> "Whitening":
        """Directions with less than the share `damping` of the variance are mostly noise, and are not raised."""
        variances, directions = np.linalg.eigh((sample.T @ sample).astype(np.float64))
        shares = np.maximum(variances[::-1][:width], 0) / max(variances.sum(), 1e-12)
        turn = (directions[:, ::-1][:, :width] / np.sqrt(shares + damping)).astype(np.float32)
        return cls(turn, **vars(Standard.fit(unit_rows(sample @ turn))))

    def __call__(self, vectors: Array) -> Array:
        return Standard(self.mean, self.factor)(unit_rows(vectors @ self.turn))


def whiten(vectors: Array, damping: float) -> Array:
    return Whitening.fit(np.ascontiguousarray(spaced(vectors)), damping)(vectors)

"""How arrays lie on disk: as plain .npy files, which jobs map into memory and so share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from workers.matrices import Array, Sparse


def load_array(folder: Path, name: str) -> Array:
    return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))


def widened(stored: Array) -> Array:
    """As float32. numpy converts halves one by one; moving their bits into place is several times faster."""
    if stored.dtype != np.float16:
        return stored
    bits = stored.view(np.int16).astype(np.int32)
    bits <<= 13
    bits &= ~0x70000000
    return np.multiply(bits.view(np.float32), np.float32(2.0**112), out=bits.view(np.float32))


@contextmanager
def appending(folder: Path, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> Iterator[Callable[[Array], object]]:
    """Write an array some rows at a time. Through a memory map, a full disk would be a crash and not an error."""
    with (folder / f"{name}.npy").open("wb") as file:
        header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        yield lambda rows: file.write(np.ascontiguousarray(rows, dtype).data)


def save_sparse(folder: Path, name: str, matrix: Sparse) -> None:
    matrix.sort_indices()
    # scipy often widens indices when it need not, and every reader would pay for it.
    index = np.int32 if max(matrix.nnz, *matrix.shape) < 2**31 else np.int64
    for piece, dtype in {"data": matrix.dtype, "indices": index, "indptr": index}.items():
        np.save(folder / f"{name}.{piece}.npy", getattr(matrix, piece).astype(dtype, copy=False))
    np.save(folder / f"{name}.shape.npy", matrix.shape)


def load_sparse(folder: Path, name: str) -> Sparse:
    *pieces, shape = (load_array(folder, f"{name}.{piece}") for piece in ("data", "indices", "indptr", "shape"))
    return sp.csr_array(tuple(pieces), shape=tuple(shape.tolist()), copy=False)

"""How arrays lie on disk: as plain .npy files, which jobs map into memory and so share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from workers.core.matrices import Array, Sparse
from workers.core.parallel import in_threads, spans

SCANNED_ROWS = 1024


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


def scanned(array: Array, coefficients: Array) -> Array:
    """`array @ coefficients` on all cores. A mapped file is read: mapping gigabytes for one look is dear."""
    mapped = array.base
    result = np.empty(len(array), np.float32)
    if not isinstance(mapped, np.memmap) or mapped.shape != array.shape or not array.flags.c_contiguous:
        return array @ coefficients

    def scan(part: slice) -> None:
        rows = np.empty((SCANNED_ROWS, array.shape[1]), array.dtype)
        with open(str(mapped.filename), "rb") as file:
            file.seek(mapped.offset + part.start * array.strides[0])
            for span in spans(part.stop - part.start, SCANNED_ROWS):
                file.readinto(piece := rows[: span.stop - span.start])  # type: ignore[arg-type]
                result[part][span] = piece @ coefficients

    in_threads(scan, spans(len(array), 64 * SCANNED_ROWS))
    return result

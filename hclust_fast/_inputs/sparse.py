"""SciPy's sparse rows as observations. SciPy itself is never imported."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._core.distances.points import has_whole_rows, reads_dtype
from .arrays import Array, blocks, describe

_THIN = 0.05  # the share of the entries that rows may store, for a sparse product to pay


def is_sparse(data: object) -> bool:
    return type(data) is not np.ndarray and hasattr(type(data), "tocsr")


def as_csr(data: Any, name: str) -> Any:
    """With sorted, distinct columns in each row and no stored zero. Copied only if need be."""
    if data.dtype.kind not in "fiub":
        raise TypeError(f"{name} must hold real numbers, not {data.dtype}")
    if data.ndim != 2:
        raise TypeError(f"{name} is sparse, so it must be 2-D, one observation a row")
    if data.shape[1] >= 2**31:
        raise ValueError(f"{name} has {data.shape[1]:,} columns, but must have under 2**31")
    if data.format in ("csr", "csc"):  # whose constructors take any indices
        starts, used = data.indptr, data.indices[: data.nnz]
        limit = data.shape[data.format == "csr"]
        if (np.diff(starts) < 0).any() or not 0 <= used.min(initial=0) <= used.max(initial=0) < max(
            limit, 1
        ):
            raise ValueError(f"{name} has indices that do not fit its shape {data.shape}")
    rows = data.tocsr()
    if not (rows.has_canonical_format and has_whole_rows(rows.data) and rows.data.all()):
        rows = rows.copy()  # even another format may share its arrays
        rows.sum_duplicates()
        rows.eliminate_zeros()
    return rows if reads_dtype(rows.dtype) else rows.astype(np.float64)


def conversion_bytes(data: Any) -> int:
    """The most that `as_csr` takes. SciPy reads a dictionary of keys through Python lists."""
    return int(data.nnz) * {"csr": 0, "dok": 160}.get(data.format, 32)


def stored_numbers(values: Any) -> Array:
    numbers: Array = values.data[: values.nnz] if is_sparse(values) else values
    return numbers


def is_thin(values: Any) -> bool:
    """Whether a sparse product beats a dense one."""
    return is_sparse(values) and values.nnz < _THIN * values.shape[0] * values.shape[1]


def is_hollow(values: Any) -> bool:
    """Whether sparse rows could be a graph of distances, which need not be symmetric."""
    rows, columns = values.shape
    return bool(1 < rows == columns and not values.diagonal().any() and values.min() >= 0)


def dense_corner(values: Any) -> Array:
    """The first rows and columns, or none of them if they hold too little to judge the rest by."""
    corner: Array = values[:128, :128].toarray()
    return corner if np.count_nonzero(corner) > len(corner) else corner[:0, :0]


def dense_blocks(values: Any) -> Iterator[tuple[slice, Array]]:
    for rows in blocks(values):
        yield rows, values[rows].toarray() if is_sparse(values) else values[rows]


def describe_stored(values: Any, place: tuple[int, ...]) -> str:
    """In words, a place in `stored_numbers(values)`."""
    if is_sparse(values):
        row = int(np.searchsorted(values.indptr, place[0], "right")) - 1
        place = (row, values.indices[place[0]])
    return describe(place)

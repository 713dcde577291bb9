"""Columns of equal-length lists, such as embeddings, as blocks of features.

They come from pandas, polars or Arrow, none of which is imported here.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .names import shown

_MISSING = -1  # in place of a list's length


def arrow_type(column: Any) -> Any:
    """The type of a column that Arrow holds, also within pandas; otherwise None."""
    dtype = getattr(column, "dtype", None)
    return getattr(column, "type", None) if dtype is None else getattr(dtype, "pyarrow_dtype", None)


def is_list_type(arrow: Any) -> bool:
    return hasattr(getattr(arrow, "storage_type", arrow), "value_field")


def holds_lists(column: Any) -> bool:
    """Whether the cells are lists or arrays. A tuple is no list, since it can be a category."""
    if (arrow := arrow_type(column)) is not None:
        return is_list_type(arrow)
    dtype: Any = getattr(column, "dtype", None)
    if hasattr(dtype, "is_nested"):  # polars
        return hasattr(dtype, "inner")
    if not (isinstance(dtype, np.dtype) and dtype.kind == "O" and column.ndim == 1):
        return False
    first = next((cell for cell in np.asarray(column) if not _is_missing(cell)), None)
    return isinstance(first, list | np.ndarray)


def element_names(label: object, width: int) -> list[str]:
    prefix = str(label)
    return [f"{prefix}[{place}]" for place in range(width)]


def as_block(column: Any, where: str, rows: Sequence[Any] | None = None) -> NDArray[Any]:
    """A new 2-D array of the lists' own type, or of floats with NaN if something is missing."""
    lengths, runs = _lengths_and_runs(column)
    is_known = lengths != _MISSING
    width = int(np.bincount(lengths[is_known], minlength=1).argmax())
    if (is_odd := is_known & (lengths != width)).any():
        place = int(is_odd.argmax())
        row = np.asarray(place if rows is None else rows[place]).tolist()
        raise ValueError(
            f"{where} holds lists of {width:,} values, but of {lengths[place]:,} in row "
            f"{shown(row)}; only lists of one length are features"
        )
    if not width:
        raise ValueError(f"{where} holds no list with a value in it")
    values = _numbers(runs, int(is_known.sum()) * width, where).reshape(-1, width)
    if is_known.all():
        return values
    block = np.full((len(lengths), width), np.nan, np.result_type(values.dtype, np.float32))
    block[is_known] = values
    return block


def _lengths_and_runs(column: Any) -> tuple[NDArray[np.intp], list[Any]]:
    """Each list's length, and the values of all the lists, in one run or several."""
    if arrow_type(column) is not None:
        column = column.array.__arrow_array__() if hasattr(column, "iloc") else column
        chunks = [getattr(each, "storage", each) for each in getattr(column, "chunks", [column])]
        found = [chunk.value_lengths().to_numpy(zero_copy_only=False) for chunk in chunks]
        runs = [chunk.flatten().to_numpy(zero_copy_only=False) for chunk in chunks if len(chunk)]
    elif hasattr(column.dtype, "is_nested"):  # polars
        lists = column.arr.to_list() if hasattr(column.dtype, "size") else column
        found, filled = [lists.list.len().to_numpy()], lists.filter(lists.list.len() > 0)
        width = filled.list.len().max() or 1
        is_even = (filled.list.len() == width).all()
        runs = [filled.list.to_array(width).to_numpy().reshape(-1)] if is_even else []
    else:
        cells = np.asarray(column).tolist()
        found = [np.array([_MISSING if _is_missing(cell) else _length(cell) for cell in cells])]
        runs = [cell for cell in cells if not _is_missing(cell)]
    lengths = np.concatenate([np.empty(0), *found])
    return np.where(np.isnan(lengths), _MISSING, lengths).astype(np.intp), runs


def _length(cell: Any) -> int:
    is_list = isinstance(cell, list | tuple) or getattr(cell, "ndim", 0) > 0
    return len(cell) if is_list else 1


def _numbers(runs: list[Any], count: int, where: str) -> NDArray[Any]:
    try:
        values = np.concatenate(runs)
        if values.dtype == object and not any(isinstance(value, str) for value in values):
            values = values.astype(np.float64)  # in which None is NaN
    except TypeError, ValueError:
        values = np.empty(0)
    if values.shape != (count,) or not np.can_cast(values.dtype, np.longdouble):
        raise TypeError(f"{where} holds lists, but not flat lists of real numbers")
    return values


def _is_missing(cell: Any) -> bool:
    is_nan = isinstance(cell, float) and cell != cell
    return cell is None or is_nan or type(cell).__name__ == "NAType"

"""Reads listed pairs: a table with a row for each pair whose distance or similarity is known."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._distances.checks import FLOAT32_NOISE
from ..._distances.listed import ListedPairs
from ..._inputs.arrays import blocks
from ..._inputs.names import shown
from ..._inputs.sparse import is_sparse
from ..._runtime.extras import needs_extra
from ..._runtime.thread_pool import side_by_side
from .distances import Reading, from_similarities, numbers_of, read_matrix, table_of_items
from .forms import as_frame
from .table import Array, Table, cell, check_names, plain
from .text import as_index


def read_distances(table: Any, reading: Reading) -> tuple[Table, Any]:
    """Give a table of the items' names, and their distances, whether listed or in a matrix."""
    if reading.is_list or is_sparse(table):
        return _read_pairs(table, reading)
    return read_matrix(table, reading)


def _read_pairs(table: Any, reading: Reading) -> tuple[Table, Any]:
    """Give a table of the items' names, and their distances as a sparse matrix.

    Without `absent` every pair must be listed, and the matrix is dense. The core judges the
    entries as it links them.
    """
    if is_sparse(table):
        items, ends, values = _from_matrix(table, reading.pairs)
    else:
        items, ends, values = _from_frame(as_frame(table), reading.pairs)
    if reading.similarity is not None:
        values = from_similarities(values, reading.similarity)
        values[(ends[0] == ends[1]) & (abs(values) <= FLOAT32_NOISE * abs(reading.similarity))] = 0
    if np.isnan(values.min(initial=0)):  # an item may be listed with itself, and no value
        values = np.where(np.isnan(values) & (ends[0] == ends[1]), 0, values)
    if reading.symmetrize:
        ends, values = _combined(ends, values, len(items), reading.symmetrize)
    if reading.absent is None:
        return table_of_items(items), _as_square(items, ends, values)
    return table_of_items(items), _as_sparse(ends, values, len(items))


def among(pairs: Any, rows: Array) -> Any:
    """Select the listed pairs among some items, which are numbered in the order given."""
    places = np.full(pairs.shape[0], -1, np.int32)
    places[rows] = np.arange(len(rows))
    ends = places[np.array(pairs.coords)]
    is_kept = ends.min(axis=0) >= 0
    return _as_sparse(ends[:, is_kept], pairs.data[is_kept], len(rows))


def _as_sparse(ends: Array, values: Array, count: int) -> Any:
    with needs_extra("analysis", "scipy"):
        from scipy.sparse import coo_array
    return coo_array((values, tuple(ends)), (count, count))


def _from_matrix(matrix: Any, names: object) -> tuple[pd.Index, Array, Array]:
    if names is not None:
        raise TypeError("pairs= names the columns of a table; a sparse matrix needs only absent=")
    pairs = ListedPairs(matrix, np.inf).matrix.tocoo()
    return pd.RangeIndex(pairs.shape[0]), np.array(pairs.coords, np.int32), _as_floats(pairs.data)


def _from_frame(frame: pd.DataFrame, names: Any) -> tuple[pd.Index, Array, Array]:
    if names is None:
        raise ValueError("absent= is for listed pairs; name their three columns in pairs=")
    check_names(names, frame.columns, "pairs")
    for name in frame.columns[frame.columns.duplicated()].intersection(names):
        raise ValueError(f"the column {plain(name)!r} comes twice")
    if not len(frame):
        raise ValueError("the table has no rows")
    return *_numbered(frame, names[:2]), _values(frame[names[2]])


def _as_floats(values: Array) -> Array:
    return np.array(values, np.float32 if values.dtype == np.float32 else np.float64)


def _values(column: pd.Series) -> Array:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiub":
        return _as_floats(column.to_numpy())
    return numbers_of(column.to_frame())[:, 0].astype(np.float64)


def _numbered(frame: pd.DataFrame, names: Sequence[Hashable]) -> tuple[pd.Index, Array]:
    """Number the items by first appearance, row by row, and give the two ends of each pair."""
    first, second = side_by_side(*(partial(_coded, frame[name]) for name in names))
    is_number = [pd.api.types.is_numeric_dtype(s.names.infer_objects()) for s in (first, second)]
    if is_number[0] != is_number[1]:  # so that 7 and "7" would be two items
        raise TypeError(
            f"of the columns {' and '.join(shown(plain(name)) for name in names)}, one holds "
            "numbers and the other text; give the items' names one type"
        )
    places = np.concatenate([2 * first.rows, 2 * second.rows + 1])
    order = np.argsort(places, kind="stable")[: np.count_nonzero(places < 2 * len(frame))]
    numbers, ends = np.empty(len(places), np.int32), np.empty((2, len(frame)), np.int32)
    if first.names.dtype == second.names.dtype:
        both = first.names.append(second.names)
    else:  # as objects, since signed and unsigned integers would be rounded to floats
        both = as_index(listed := [*first.names.tolist(), *second.names.tolist()])
        if both.dtype.kind == "f" and abs(both).max() >= 2**53:  # and so would those beside floats
            both = pd.Index(listed, object)
    numbers[order], items = both.take(order).factorize()
    side_by_side(
        partial(numbers.take, first.codes, out=ends[0], mode="clip"),
        partial(numbers[len(first.names) :].take, second.codes, out=ends[1], mode="clip"),
    )
    return items.rename("id"), ends


class _Coded(NamedTuple):
    codes: Array
    names: pd.Index
    rows: Array  # where each name first stands; the number of rows if it is unused


def _coded(column: pd.Series) -> _Coded:
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, names = column.cat.codes.to_numpy(), column.cat.categories
    else:
        codes, found = column.array.factorize()  # which takes Arrow's dictionary as it is
        names = as_index(found)
    if codes.min() < 0:
        raise ValueError(f"{cell(column.name, column.index, int(codes.argmin()))} names no item")
    rows = np.full(len(names), len(codes))
    for some in blocks(codes):
        np.minimum.at(rows, codes[some], np.arange(*some.indices(len(codes))))
    return _Coded(codes, names, rows)


def _keys(ends: Array, count: int) -> Array:
    """Give each pair a number that is the same either way round."""
    return np.asarray(np.minimum(*ends) * np.int64(count) + np.maximum(*ends))


def _combined(ends: Array, values: Array, count: int, how: str) -> tuple[Array, Array]:
    """List each pair once, at the mean, the least or the greatest of its listed distances."""
    keys = _keys(ends, count)
    order = np.argsort(keys, kind="stable")
    keys, values = keys[order], values[order]
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    combined = (np.minimum if how == "min" else np.maximum).reduceat(values, starts)
    least = np.minimum.reduceat(values, starts)
    if how == "mean":
        repeats = np.diff(starts, append=len(keys))
        means = np.add.reduceat(values / np.repeat(repeats, repeats), starts)
        combined = means.astype(values.dtype).clip(least, combined)
    # A negative distance stays, so that it is refused.
    return np.array(np.divmod(keys[starts], count), np.int32), np.where(least < 0, least, combined)


def _as_square(items: pd.Index, ends: Array, values: Array) -> Array:
    """Make the matrix of a list that has every pair, with a pair's extremes in its two cells."""
    count, is_pair = len(items), ends[0] != ends[1]
    needed = count * (count - 1) // 2
    if is_pair.sum() < needed or len(np.unique(_keys(ends[:, is_pair], count))) < needed:
        raise ValueError(
            f"not all {needed:,} pairs of the {count:,} items are listed; pass absent= with the "
            "distance of the others, which is no less than any listed distance, or inf"
        )
    square, low, high = np.zeros((count, count), values.dtype), ends.min(axis=0), ends.max(axis=0)
    square[low, high] = square[high, low] = values
    with np.errstate(invalid="ignore"):
        np.minimum.at(square, (low[is_pair], high[is_pair]), values[is_pair])
        np.maximum.at(square, (high, low), values)
    return square

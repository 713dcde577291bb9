"""Reads listed pairs: a table with a row for each pair whose distance or similarity is known."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..._distances.checks import FLOAT32_NOISE
from ..._distances.listed import ListedPairs
from ..._inputs.names import shown
from ..._inputs.sparse import is_sparse
from ..._runtime.extras import needs_extra
from ..._runtime.thread_pool import side_by_side
from .distances import Reading, from_similarities, numbers_of, read_matrix, table_of_items
from .forms import as_frame
from .table import Array, Table, cell, check_names, plain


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
    sides = side_by_side(*(frame[name].factorize for name in names))
    for name, (codes, _) in zip(names, sides, strict=True):
        if codes.min() < 0:
            raise ValueError(f"{cell(name, frame.index, int(codes.argmin()))} names no item")
    found = [side[1] for side in sides]
    found = [
        each.astype(each.categories.dtype) if each.dtype == "category" else each for each in found
    ]
    is_number = [pd.api.types.is_numeric_dtype(each.infer_objects()) for each in found]
    if is_number[0] != is_number[1]:  # so that 7 and "7" would be two items
        first, second = (shown(plain(name)) for name in names)
        raise TypeError(
            f"of the columns {first} and {second}, one holds numbers and the other text; give the "
            "items' names one type"
        )
    # A column's codes are in order of first appearance, so a new one exceeds all before it.
    firsts = [
        2 * np.searchsorted(np.maximum.accumulate(codes), np.arange(len(distinct))) + side
        for side, (codes, distinct) in enumerate(sides)
    ]
    order = np.argsort(np.concatenate(firsts), kind="stable")
    numbers = np.empty(len(order), np.int32)
    numbers[order], items = found[0].append(found[1]).take(order).factorize()
    ends = np.empty((2, len(frame)), np.int32)
    for own, (codes, _), out in zip(np.split(numbers, [len(found[0])]), sides, ends, strict=True):
        own.take(codes, out=out, mode="clip")
    return items.rename("id"), ends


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

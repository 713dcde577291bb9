"""Turns what users pass into arrays of real numbers."""

import datetime
import itertools
import math
import mmap
import numbers
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core.distances.pairwise import magnitudes
from .._core.distances.points import is_bfloat16
from .list_columns import arrow_type, as_block, holds_lists
from .names import shown

Array = NDArray[Any]
Floats = NDArray[np.float64]

_BLOCK_ENTRIES = 1 << 15
_TASK_ENTRIES = 1 << 19
_LISTS_SAMPLED = 128
_DATES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)
_ARROW_DATES = ("date", "time", "duration", "month_day_nano_interval")
_POLARS_NUMBERS = {"Boolean": "bool", "Float32": "f4", "Float64": "f8"} | {
    f"{kind}{bits}": f"{kind.lower()}{bits}" for kind in ("Int", "UInt") for bits in (8, 16, 32, 64)
}


class Threads(Protocol):
    """What a pass over the input needs of a `ThreadPool`."""

    def split[Result](
        self, task: Callable[[int, int, int], Result], count: int, step: int
    ) -> list[Result]: ...


def as_real_array(data: ArrayLike, name: str) -> Array:
    """An array of booleans, integers or floats, with NaN for a missing value. It may be a view."""
    if type(data) is np.ndarray and data.dtype.kind in "fiub":
        return data
    # pandas takes longer to list its columns than to convert a small frame, so it is asked last.
    if not hasattr(type(data), "iloc") and has_list_columns(data):
        return _with_blocks(data, name)
    array = as_array(data, name)
    if array.dtype.kind in "iub" or is_float(array.dtype):
        return array
    if has_list_columns(data):
        return _with_blocks(data, name)
    refuse_dates(data if is_frame(data) else array, name)
    if array.dtype.kind != "O":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    return _from_objects(array, name)


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" or is_bfloat16(dtype)


def epsilon_of(dtype: np.dtype[Any]) -> float:
    """The gap above 1 in a type of floats. NumPy does not know that of bfloat16."""
    return 2.0**-7 if is_bfloat16(dtype) else float(np.finfo(dtype.name).eps)


def as_array(data: ArrayLike, name: str) -> Array:
    """An array of anything, such as words, without a copy where possible."""
    if is_frame(data):
        return _from_frame(data, name)
    if hasattr(type(data), "iloc") and hasattr(data, "to_numpy"):  # pandas, ten times as fast
        return np.asarray(data.to_numpy())
    if hasattr(data, "toarray"):
        raise TypeError(f"{name} is sparse; pass {name}.toarray()")
    # NumPy loads `ma` on first use, and nobody can have a masked array before that.
    if "numpy.ma" in sys.modules:
        if isinstance(data, list | tuple) and any(map(np.ma.is_masked, data)):
            data = np.ma.stack(data)
        if np.ma.is_masked(data):
            masked: np.ma.MaskedArray[Any, Any] = np.ma.asarray(data)
            return np.where(masked.mask, np.nan, masked.data)
    try:
        return np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{name} must be rectangular: {error}") from None


def is_frame(data: object) -> bool:
    """Whether it is a table of pandas, polars or Arrow, none of which is imported here."""
    kind = type(data)
    if hasattr(kind, "iloc"):
        return hasattr(kind, "columns")
    return hasattr(kind, "iter_columns") or hasattr(kind, "column_names")


def frame_columns(frame: Any) -> Iterator[tuple[Any, Any]]:
    """Each column's label, and the column as its library has it."""
    if hasattr(type(frame), "iloc"):
        return ((label, column) for label, column in frame.items())
    if hasattr(frame, "iter_columns"):
        return ((column.name, column) for column in frame.iter_columns())
    return zip(frame.column_names, frame.columns, strict=True)


def has_list_columns(data: Any) -> bool:
    """Whether it is a column of lists, or a table with one."""
    if not is_frame(data):
        return holds_lists(data)
    if hasattr(type(data), "iloc"):
        places = (place for place, dtype in enumerate(data.dtypes) if dtype.kind == "O")
        return any(holds_lists(data.iloc[:, place]) for place in places)
    return any(holds_lists(column) for _, column in frame_columns(data))


def _with_blocks(data: Any, name: str) -> Array:
    if not is_frame(data):
        return as_block(data, name)
    refuse_dates(data, name)
    parts = [
        as_real_array(column, f"column {shown(label)} of {name}").reshape(len(data), -1)
        for label, column in frame_columns(data)
    ]
    return parts[0] if len(parts) == 1 else np.hstack(parts)


def _from_frame(frame: Any, name: str) -> Array:
    dtype = _conversion(frame)
    if dtype is None:
        if hasattr(type(frame), "iloc"):
            return np.asarray(frame.to_numpy())
        refuse_dates(frame, name)  # which polars would give as plain numbers
        return np.asarray(frame)
    array = np.empty(frame.shape, dtype)
    for place, (_, column) in enumerate(frame_columns(frame)):
        is_nullable = hasattr(column, "iloc") and not isinstance(column.dtype, np.dtype)
        array[:, place] = column.to_numpy(dtype, na_value=np.nan) if is_nullable else column
    return array


def _conversion(frame: Any) -> np.dtype[Any] | None:
    """The common dtype of a large frame of numbers that is not one array already.

    Left to itself, pandas makes a Python object of every cell if one column is boolean or nullable.
    """
    if math.prod(frame.shape) <= _BLOCK_ENTRIES:
        return None
    if hasattr(type(frame), "iloc"):
        found = set(frame.dtypes)
        if any(dtype.kind not in "fiub" for dtype in found):
            return None
        if not all(isinstance(dtype, np.dtype) for dtype in found):
            return np.dtype(np.float64)
        if len(found) == 1:
            top = frame.iloc[:1]
            if np.may_share_memory(top.to_numpy(), top.iloc[:, 0].to_numpy()):
                return None
        return np.result_type(*found)
    if hasattr(frame, "iter_columns"):
        names = [_POLARS_NUMBERS.get(str(dtype)) for dtype in frame.dtypes]
        has_missing = any(column.null_count() for column in frame.iter_columns())
    else:
        plain = {"float": "f4", "double": "f8"} | {v: v for v in _POLARS_NUMBERS.values()}
        names = [plain.get(str(dtype)) for dtype in frame.schema.types]
        has_missing = any(column.null_count for column in frame.columns)
    if None in names:
        return None
    return np.dtype(np.float64) if has_missing else np.result_type(*set(names))


def frame_bytes(data: Any) -> int:
    """The size of the array that `as_array` makes of a large frame of numbers."""
    if is_frame(data) and len(data) > _LISTS_SAMPLED and has_list_columns(data):
        with suppress(TypeError, ValueError):  # a function may compare lists of any kind
            return _with_blocks(data[:_LISTS_SAMPLED], "").nbytes * len(data) // _LISTS_SAMPLED
    dtype = _conversion(data) if is_frame(data) else None
    return 0 if dtype is None else int(math.prod(data.shape)) * dtype.itemsize


def refuse_dates(table: Any, name: str) -> None:
    """Refuse a frame or array with dates, times or durations, whose unit the user must choose."""
    if is_frame(table):
        places = (
            (f"column {shown(label)} of {name}", part) for label, part in frame_columns(table)
        )
        where = next((where for where, column in places if holds_dates(column)), None)
    else:
        where = name if holds_dates(table) else None
    if where:
        raise date_error(where)


def date_error(where: str, way_out: str = "") -> TypeError:
    return TypeError(
        f"{where} holds dates, times or durations; convert them to real numbers, such as days, or "
        f"leave them out{way_out}"
    )


def holds_dates(values: Any) -> bool:
    """Whether an array, or a column of any library, does. Categories are names, not dates."""
    dtype: Any = getattr(values, "dtype", None)
    if (arrow := arrow_type(values)) is not None:
        return str(arrow).startswith(_ARROW_DATES)
    if hasattr(dtype, "is_temporal"):  # polars
        return bool(
            dtype.is_temporal() or (str(dtype) == "Object" and holds_dates(values.to_numpy()))
        )
    if getattr(dtype, "kind", "") in ("m", "M") or str(getattr(dtype, "name", "")).startswith(
        "period"
    ):
        return True
    if not (isinstance(dtype, np.dtype) and dtype.kind == "O"):
        return False
    return any(
        (issubclass(kind, _DATES) and kind.__name__ != "NaTType")
        or kind.__name__ in ("Period", "DateOffset")
        for kind in set(map(type, np.asarray(values).flat))
    )


def _from_objects(array: Array, name: str) -> Floats:
    """Mixed data frames and lists with None arrive as objects."""
    is_missing = np.zeros(array.shape, bool)
    for kind in set(map(type, array.flat)):
        is_real = issubclass(kind, numbers.Real | np.bool_) or kind.__name__ == "Decimal"
        if is_real and kind is not np.timedelta64:
            continue
        is_missing |= np.reshape([type(value) is kind for value in array.flat], array.shape)
    for place in map(tuple, np.argwhere(is_missing).tolist()):
        if type(array[place]).__name__ not in ("NoneType", "NAType"):
            raise TypeError(
                f"{name} must hold real numbers, but {describe(place)} is {array[place]!r}"
            )
    try:
        return np.where(is_missing, np.nan, array).astype(np.float64)
    except OverflowError:
        raise ValueError(f"{name} holds a number that is too large for float64") from None


def describe(place: tuple[int, ...]) -> str:
    if len(place) == 2:
        return f"row {place[0]}, column {place[1]}"
    return f"entry {place[0]}" if len(place) == 1 else "an entry"


def check_table(X: Array, name: str) -> None:
    if X.ndim != 2:
        hint = f"; for one feature use {name}.reshape(-1, 1)" if X.ndim == 1 else ""
        raise ValueError(f"{name} must be 2-D, one observation a row; got shape {X.shape}{hint}")
    if 0 in X.shape:
        raise ValueError(f"{name} has no {'columns' if X.shape[0] else 'rows'}")


def as_float64(X: Array) -> Floats:
    """Aligned, native and C-contiguous."""
    if X.dtype.itemsize > 8:
        with np.errstate(over="ignore"):  # the callers report what became infinite
            X = X.astype(np.float64)
    X = np.ascontiguousarray(X, np.float64)
    return X if X.flags.aligned else X.copy()


def finite_range(
    X: Array,
    name: str,
    describe: Callable[[tuple[int, ...]], str] = describe,
    threads: Threads | None = None,
) -> tuple[float, float]:
    """The smallest absolute value above zero and the largest. Refuses NaN and infinities."""
    if X.size <= _BLOCK_ENTRIES and (found := magnitudes(as_float64(X)))[1] < np.inf:
        return found

    def in_blocks(start: int, stop: int, worker: int) -> list[tuple[int, float, float]]:
        some = X[start:stop]
        return [(start + rows.start, *magnitudes(as_float64(some[rows]))) for rows in blocks(some)]

    smallest, largest, step = np.inf, 0.0, _TASK_ENTRIES * len(X) // X.size + 1
    tasks = threads.split(in_blocks, len(X), step) if threads else [in_blocks(0, len(X), 0)]
    for start, low, high in itertools.chain.from_iterable(tasks):
        if not high < np.inf:
            block = as_float64(X[start:][next(blocks(X))])
            place = first_true(~np.isfinite(block))
            cause = "missing (NaN)" if np.isnan(block[place]) else "infinite"
            where = describe((start + place[0], *place[1:]))
            raise ValueError(f"{where} of {name} is {cause}")
        if high:
            smallest, largest = min(smallest, low), max(largest, high)
    return smallest if largest else 1.0, largest


def squared_lengths(rows: Array) -> Array:
    lengths: Array = np.einsum("ij,ij->i", rows, rows)
    return lengths


def first_true(flags: Array) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(flags.argmax(), flags.shape)))


def power_of_two_scale(X: Floats, axis: int) -> Floats:
    """X with each row or column brought near 1 without rounding, so that it can be squared."""
    return np.ldexp(X, -largest_exponent(X, axis))


def largest_exponent(X: Floats, axis: int) -> NDArray[np.intc]:
    largest = np.maximum(X.max(axis, keepdims=True), -X.min(axis, keepdims=True))
    exponents: NDArray[np.intc] = np.frexp(largest)[1]
    return exponents


def blocks(array: Array) -> Iterator[slice]:
    """Slices along the first axis, small enough for temporaries and for a prompt Ctrl-C."""
    step = max(_BLOCK_ENTRIES // max(math.prod(array.shape[1:]), 1), 1)
    return (slice(start, start + step) for start in range(0, array.shape[0], step))


def resident_bytes(array: Array) -> int:
    """The memory that an array pins: none if it maps a file or repeats one value."""
    base: object = array
    while isinstance(base, np.ndarray) and base.base is not None:
        base = base.base
    if isinstance(base, mmap.mmap):
        return 0
    return min(array.nbytes, base.nbytes) if isinstance(base, np.ndarray) else array.nbytes

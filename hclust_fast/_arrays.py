"""Turns what users pass into arrays of real numbers."""

import math
import mmap
import numbers
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _levels  # noqa: F401  (selects the vector loops before any kernel runs)
from ._core.distances import magnitudes

Array = NDArray[Any]
Floats = NDArray[np.float64]

_BLOCK_ENTRIES = 1 << 15


def as_real_array(data: ArrayLike, name: str) -> Array:
    """An array of booleans, integers or floats, without a copy where possible. Gaps become NaN."""
    if type(data) is np.ndarray and data.dtype.kind in "fiub":
        return data
    array = as_array(data, name)
    if array.dtype.kind in "fiub":
        return array
    if array.dtype.kind != "O":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    return _from_objects(array, name)


def as_array(data: ArrayLike, name: str) -> Array:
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


def _from_objects(array: Array, name: str) -> Floats:
    """Mixed data frames and lists with None arrive as objects."""
    is_gap = np.zeros(array.shape, bool)
    for kind in set(map(type, array.flat)):
        is_real = issubclass(kind, numbers.Real | np.bool_) or kind.__name__ == "Decimal"
        if is_real and kind is not np.timedelta64:
            continue
        is_gap |= np.reshape([type(value) is kind for value in array.flat], array.shape)
    for place in map(tuple, np.argwhere(is_gap)):
        if type(array[place]).__name__ not in ("NoneType", "NAType"):
            raise TypeError(
                f"{name} must hold real numbers, but {describe(place)} is {array[place]!r}"
            )
    try:
        return np.where(is_gap, np.nan, array).astype(np.float64)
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
    X: Array, name: str, describe: Callable[[tuple[int, ...]], str] = describe
) -> tuple[float, float]:
    """The smallest absolute value above zero and the largest. Refuses gaps and infinities."""
    if X.size <= _BLOCK_ENTRIES and (found := magnitudes(as_float64(X)))[1] < np.inf:
        return found
    smallest, largest = np.inf, 0.0
    for rows in blocks(X):
        low, high = magnitudes(block := as_float64(X[rows]))
        if not high < np.inf:
            place = first_true(~np.isfinite(block))
            cause = "missing (NaN)" if np.isnan(block[place]) else "infinite"
            where = describe((rows.start + place[0], *place[1:]))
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

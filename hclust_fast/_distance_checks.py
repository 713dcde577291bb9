"""Judges given distances: names what is wrong with them, or cleans up rounding and range.

The kernels only notice that some entry is unusual. Everything here is for that rare case, or for
square input.
"""

import math
from collections.abc import Iterator

import numpy as np

from ._arrays import Array, blocks, first_true
from ._core.matrix import Matrix
from ._methods import Method
from ._team import Team

_EPSILONS = 8


def safe_range(method: Method, is_float32: bool) -> tuple[float, float]:
    """The positive distances for which a linkage's arithmetic neither underflows nor overflows."""
    if method.name in ("single", "complete"):
        return 0.0, math.inf
    if is_float32:  # only what is written back to the matrix can leave the range
        return 0.0, 2.0**100 if method.name == "ward" else 2.0**128
    return (2.0**-450, 2.0**450) if method.is_geometric else (2.0**-960, 2.0**960)


def noise_level(distances: Array) -> float:
    """How far from zero or from symmetry rounding may have put an entry."""
    if distances.dtype.kind != "f":
        return 0.0
    sample = distances.flat[:: distances.size // 4099 | 1].astype(np.float64)
    sample = np.sort(sample[(sample > 0) & (sample < np.inf)])
    if not len(sample):
        return 0.0
    # A huge stand-in for "never" must not excuse a real fault.
    unit = min(float(sample[-1]), 1000 * float(sample[len(sample) // 8]))
    epsilon = max(float(np.finfo(distances.dtype).eps), 2.0**-52)
    # Distances of the form 1 - similarity carry the rounding of 1, however small they all are.
    return _EPSILONS * epsilon * (max(unit, 1.0) if sample[-1] > math.sqrt(epsilon) else unit)


def looks_like_distances(y: Array) -> bool:
    if y.shape[0] != y.shape[1] or len(y) == 1:
        return False
    noise = noise_level(y)
    return _diagonal_fault(y, noise) is None and all(
        (y[rows] >= -noise).all() and _asymmetry_fault(y, rows, noise) is None for rows in blocks(y)
    )


def check_square(y: Array, matrix: Matrix | None, team: Team) -> None:
    """Refuse a non-zero diagonal or asymmetry. `matrix` is `y`, if the kernels can read that."""
    noise = noise_level(y)
    fault = _diagonal_fault(y, noise)
    if fault is not None:
        raise ValueError(
            f"entry ({fault}, {fault}) of y is {y[fault, fault]}, but a distance matrix has a zero "
            "diagonal; if these are similarities, convert them first"
        )
    if matrix is not None and max(team.split(matrix.asymmetry, len(y), 128)) <= noise:
        return
    for rows in blocks(y):
        pair = _asymmetry_fault(y, rows, noise)
        if pair is not None:
            i, j = pair
            raise ValueError(
                f"y is not symmetric: entry ({i}, {j}) is {y[i, j]}, but ({j}, {i}) is {y[j, i]}"
            )


def _diagonal_fault(y: Array, noise: float) -> int | None:
    is_zero = abs(y.diagonal().astype(np.float64)) <= noise
    return None if is_zero.all() else int(is_zero.argmin())


def _asymmetry_fault(y: Array, rows: slice, noise: float) -> tuple[int, int] | None:
    """Two NaNs pass here, and are reported as missing later."""
    upper, lower = y[rows, rows.start :], y[rows.start :, rows].T
    is_bad = upper != lower
    if is_bad.any() and y.dtype.kind == "f":
        rounding = _EPSILONS * np.finfo(y.dtype).eps * np.minimum(upper, lower)
        with np.errstate(invalid="ignore", over="ignore"):
            is_bad &= ~(abs(upper - lower) <= np.maximum(rounding, np.float64(noise)))
        is_bad &= ~(np.isnan(upper) & np.isnan(lower))
    if not is_bad.any():
        return None
    i, j = first_true(is_bad)
    return rows.start + i, rows.start + j


def diagnose(matrix: Matrix, method: Method, noise: float) -> int:
    """Raise for the first bad entry, or give the power of two that makes the distances safe."""
    smallest, largest = math.inf, 0.0
    for start, values in _runs(matrix):
        is_bad = ~(values >= -noise)
        if method.is_geometric:
            is_bad |= values == np.inf
        if is_bad.any():
            value = values[is_bad.argmax()]
            i, j = _pair_at(start + int(is_bad.argmax()), matrix.size)
            cause = "missing (NaN)" if np.isnan(value) else f"negative ({value})"
            if value == np.inf:
                cause = f"infinite, for which {method.name} linkage is undefined"
            raise ValueError(f"the distance of observations {i} and {j} is {cause}")
        smallest = min(smallest, float(np.where(values > 0, values, np.inf).min(initial=np.inf)))
        largest = max(largest, float(np.where(values < np.inf, values, 0).max(initial=0)))
    low, high = safe_range(method, matrix.array.dtype == np.float32)
    if low <= smallest and largest <= high:
        return 0
    exponent = math.frexp(high)[1] - 1 - math.frexp(largest)[1]
    floor = low or float(np.finfo(matrix.array.dtype).tiny)
    if math.ldexp(smallest, exponent) < floor:
        raise ValueError(
            f"the distances run from {smallest:.3g} to {largest:.3g}, a wider range than "
            f"{method.name} linkage can compute with"
        )
    return exponent


def clean(matrix: Matrix, exponent: int, out: Array) -> None:
    """Write the condensed distances times 2**exponent, with negative noise made zero."""
    for start, values in _runs(matrix):
        values = np.maximum(values, 0)
        np.abs(np.ldexp(values, exponent) if exponent else values, out=out[start:][: len(values)])


def _runs(matrix: Matrix) -> Iterator[tuple[int, Array]]:
    return condensed_runs(matrix.array)


def condensed_runs(y: Array) -> Iterator[tuple[int, Array]]:
    """The upper triangle in pieces, each with its position in condensed order."""
    if y.ndim == 1:
        return ((piece.start, y[piece]) for piece in blocks(y))
    return ((_row_start(i, len(y)), y[i, i + 1 :]) for i in range(len(y) - 1))


def _row_start(row: int, size: int) -> int:
    return row * (2 * size - row - 1) // 2


def _pair_at(position: int, size: int) -> tuple[int, int]:
    from_end = size * (size - 1) // 2 - 1 - position
    row = size - 2 - (math.isqrt(8 * from_end + 1) - 1) // 2
    return row, position - _row_start(row, size) + row + 1

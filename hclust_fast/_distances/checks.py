"""Judges given distances: names what is wrong with them, or cleans up rounding and range.

The kernels only notice that some entry is unusual. Everything here is for that rare case, or for
square input.
"""

import math
from collections.abc import Collection, Iterator

import numpy as np

from .._core.distances.matrix import Matrix
from .._inputs.arrays import Array, blocks, first_true
from .._inputs.methods import Method
from .._runtime.thread_pool import ThreadPool

_EPSILONS = 8
# Next to far larger distances, ones below this may count as 0: their squares underflow anyway.
NEGLIGIBLE = 1e-150
_FLOAT32_EPSILON = 2.0**-23
FLOAT32_NOISE = _EPSILONS * _FLOAT32_EPSILON  # in numbers near 1
_SAMPLED_ENTRIES = 1 << 14
_SLIGHT_ASYMMETRY = 0.15  # sum |a - b| / sum |a + b|, which is 1/3 for unrelated uniform numbers


class BadDistance(ValueError):
    """An entry that no distance matrix can hold, for callers that know the rows by name."""

    pair: tuple[int, int]
    values: list[float]  # the entry, and its mirror image if they differ
    cause: str


def bad_distance(
    message: str, pair: tuple[int, int], *values: float, cause: str = ""
) -> BadDistance:
    error = BadDistance(message)
    error.pair, error.values, error.cause = pair, list(map(float, values)), cause
    return error


def noise_level(distances: Array) -> float:
    """How far from zero or from symmetry rounding may have put an entry.

    A float64 array may hold what was computed in float32, such as 1 - X @ X.T. That excuses the
    rounding of numbers up to 1 only, so that among large distances -0.5 is still a fault.
    """
    if distances.dtype.kind != "f":
        return 0.0
    # Steps of the golden ratio, because any fixed stride is the diagonal of some matrix.
    draws = min(2 * distances.size, 4096)
    places = (np.arange(draws) * 0.6180339887498949 % 1 * distances.size).astype(np.intp)
    sample = distances.flat[places].astype(np.float64)
    sample = np.sort(sample[(sample > 0) & (sample < np.inf)])
    widened = min(_noise(sample, _FLOAT32_EPSILON), FLOAT32_NOISE)
    return max(_noise(sample, max(float(np.finfo(distances.dtype).eps), 2.0**-52)), widened)


def relative_noise(dtype: np.dtype[np.generic]) -> float:
    """The share of a distance by which its two directions may differ."""
    return _EPSILONS * float(np.finfo(dtype.name).eps) if dtype.kind == "f" else 0.0


def _noise(sample: Array, epsilon: float) -> float:
    """The noise of arithmetic with that epsilon, from sorted positive distances."""
    # Distances of the form 1 - similarity carry the rounding of 1, however small they all are.
    clear_of_noise = sample[sample > math.sqrt(epsilon)]
    is_from_one = len(clear_of_noise) > 0 or not (sample % (epsilon / 2)).any()
    sample = clear_of_noise if is_from_one else sample
    # A huge stand-in for "never" must not excuse a real fault.
    unit = min(float(sample[-1]), 1000 * float(sample[len(sample) // 8])) if len(sample) else 0.0
    unit = max(unit, 1.0) if is_from_one else unit
    return _EPSILONS * epsilon * unit


def are_same_names(rows: Collection[object], columns: Collection[object]) -> bool:
    """Whether most rows are named after columns, in any order.

    Numbers match by chance, so all of them have to, and positions are no names.
    """
    if not 2 <= len(rows) < 2 * len(columns):
        return False
    names, others = set(map(str, rows)), set(map(str, columns))
    if names == others and len(rows) == len(columns):
        return names != set(map(str, range(len(rows))))
    return 2 * sum(not name.isdecimal() for name in names & others) > len(rows)


def may_be_distances(y: Array) -> bool:
    """Whether a table may hold distances or similarities, however sloppily they were kept.

    Taking those for observations gives a wrong tree. Only the diagonal and a sample of the rows,
    each with its column, are read. The smaller a table, the more it must show.
    """
    size = len(y)
    if y.shape[1] != size or size < 2:
        return False
    with np.errstate(all="ignore"):
        diagonal = y.diagonal().astype(np.float64)
        diagonal = diagonal[np.isfinite(diagonal)]
        if not len(diagonal):
            return True
        rows = np.linspace(0, size - 1, min(size, _SAMPLED_ENTRIES // size + 3)).astype(np.intp)
        across, down = y[rows].astype(np.float64), y[:, rows].T.astype(np.float64)
        is_after, is_before = np.arange(size) > rows[:, None], np.arange(size) < rows[:, None]
        upper = np.append(across[is_after], down[is_before])
        lower = np.append(down[is_after], across[is_before])
        if not ((abs(upper) > 0) | (abs(lower) > 0)).any():  # very sparse rows, or one-hot ones
            return not y.any()
        return _are_pairwise(diagonal, upper, lower, size, noise_level(y))


def _are_pairwise(diagonal: Array, upper: Array, lower: Array, size: int, noise: float) -> bool:
    """`upper` and `lower` hold the two directions of each sampled pair."""
    top, slack = float(diagonal.max()), 16 * noise
    is_hollow, is_level = abs(diagonal).max() <= slack, np.ptp(diagonal) <= slack
    for blank, filled in ((upper, lower), (lower, upper)):
        # The sample holds each pair up to twice.
        is_filled = np.count_nonzero(abs(filled) > 0) >= max(6, len(filled) / 4)
        is_zero = not (abs(blank) > 0).any() and (is_level or size >= 5)
        if size > 2 and (np.isnan(blank).all() or (is_zero and is_filled)):
            return True
    is_known = np.isfinite(upper) & np.isfinite(lower)
    if not is_known.any():
        return bool(is_hollow)
    upper, lower = upper[is_known], lower[is_known]
    differences, least, most = (
        abs(upper - lower),
        np.minimum(upper, lower),
        np.maximum(upper, lower),
    )
    is_symmetric = (differences <= slack).all()
    if is_hollow and least.min() >= -slack:
        as_distances = least
    elif least.min() == most.max() == top:  # equal rows, which say nothing as similarities
        return False
    elif is_level and most.max() <= top + slack and (size > 2 or top in (1, 100)):
        as_distances = top - most
    else:  # such as covariances, whose largest entry is on the diagonal
        is_slight = size >= 5 and differences.sum() <= _SLIGHT_ASYMMETRY / 4 * _spread(upper, lower)
        is_peaked = size > 2 and (is_level or most.max() < top)
        return bool(is_slight or (is_symmetric and is_peaked))
    if (
        is_symmetric
        or differences.sum() <= _SLIGHT_ASYMMETRY * (2 * as_distances + differences).sum()
    ):
        return True
    # However asymmetric, observations do not have their extreme value on the diagonal alone.
    return size >= 4 and bool((as_distances > slack).all())


def _spread(upper: Array, lower: Array) -> float:
    """About the sum of the differences between the two directions, if they were unrelated."""
    middle = np.median(upper)
    return float(abs(upper - middle).sum() + abs(lower - middle).sum())


def check_square(y: Array, matrix: Matrix | None, threads: ThreadPool) -> None:
    """Refuse a non-zero diagonal or asymmetry. `matrix` is `y`, if the kernels can read that."""
    asymmetry = max(threads.split(matrix.asymmetry, len(y), 128)) if matrix else math.inf
    if asymmetry == 0 and not y.diagonal().any():
        return
    noise = noise_level(y)
    fault = _diagonal_fault(y, noise)
    if fault is not None:
        message = (
            f"entry ({fault}, {fault}) of y is {y[fault, fault]}, but a distance matrix has a zero "
            "diagonal; if these are similarities, convert them first, and if it is rounding, "
            "use numpy.fill_diagonal(y, 0)"
        )
        raise bad_distance(message, (fault, fault), y[fault, fault])
    if asymmetry <= noise:
        return
    for rows in blocks(y):
        pair = _asymmetry_fault(y, rows, noise)
        if pair is not None:
            i, j = pair
            message = (
                f"y is not symmetric: entry ({i}, {j}) is {y[i, j]}, but ({j}, {i}) is {y[j, i]}; "
                "if that is rounding, pass (y + y.T) / 2"
            )
            raise bad_distance(message, pair, y[i, j], y[j, i])


def _diagonal_fault(y: Array, noise: float) -> int | None:
    is_zero = abs(y.diagonal().astype(np.float64)) <= noise
    return None if is_zero.all() else int(is_zero.argmin())


def _asymmetry_fault(y: Array, rows: slice, noise: float) -> tuple[int, int] | None:
    """Two NaNs pass here, and are reported as missing later."""
    upper, lower = y[rows, rows.start :], y[rows.start :, rows].T
    is_bad = upper != lower
    if is_bad.any() and y.dtype.kind == "f":
        rounding = relative_noise(y.dtype) * np.minimum(upper, lower)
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
    for start, values in condensed_runs(matrix.array):
        is_bad = ~(values >= -noise)
        if not method.safe_range.allows_infinity:
            is_bad |= values == np.inf
        if is_bad.any():
            value = values[is_bad.argmax()]
            i, j = pair_at(start + int(is_bad.argmax()), matrix.n)
            cause = "missing (NaN)" if np.isnan(value) else f"negative ({value})"
            if value == np.inf:
                cause = f"infinite, for which {method.name} linkage is undefined"
            message = f"the distance of observations {i} and {j} is {cause}"
            raise bad_distance(message, (i, j), value, cause=cause)
        smallest = min(smallest, float(np.where(values > 0, values, np.inf).min(initial=np.inf)))
        largest = max(largest, float(np.where(values < np.inf, values, 0).max(initial=0)))
    low, high, _ = method.safe_range.of(matrix.array.dtype == np.float32)
    if low <= smallest and largest <= high:
        return 0
    exponent = math.frexp(high)[1] - 1 - math.frexp(largest)[1]
    floor = low or float(np.finfo(matrix.array.dtype).tiny)
    if math.ldexp(smallest, exponent) < floor and math.ldexp(floor, -exponent) > NEGLIGIBLE:
        raise ValueError(
            f"the distances run from {smallest:.3g} to {largest:.3g}, a wider range than "
            f"{method.name} linkage can compute with; lower the largest ones"
        )
    return exponent


def clean(matrix: Matrix, method: Method, exponent: int, out: Array) -> None:
    """Write the condensed distances times 2**exponent, with noise and the negligible made zero."""
    low, *_ = method.safe_range.of(out.dtype == np.float32)
    for start, values in condensed_runs(matrix.array):
        scaled = np.ldexp(values, exponent) if exponent else values
        out[start : start + len(values)] = np.where((scaled >= low) & (scaled > 0), scaled, 0)


def condensed_runs(y: Array) -> Iterator[tuple[int, Array]]:
    """The upper triangle in pieces, each with its position in condensed order."""
    if y.ndim == 1:
        return ((piece.start, y[piece]) for piece in blocks(y))
    return ((_row_start(i, len(y)), y[i, i + 1 :]) for i in range(len(y) - 1))


def _row_start(row: int, size: int) -> int:
    return row * (2 * size - row - 1) // 2


def pair_at(position: int, size: int) -> tuple[int, int]:
    from_end = size * (size - 1) // 2 - 1 - position
    row = size - 2 - (math.isqrt(8 * from_end + 1) - 1) // 2
    return row, position - _row_start(row, size) + row + 1

"""Condensed pairwise distances."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _resources
from ._arrays import Array, as_array, as_float64, as_real_array, check_table, resident_bytes
from ._core.distances import Distances
from ._core.matrix import Matrix
from ._core.metrics import Finish, Term
from ._distance_checks import pair_at
from ._metrics import Metric, find_metric
from ._mixed import encode
from ._observations import Observations
from ._recipe import Recipe
from ._sparse import as_csr, is_sparse, stored_numbers
from ._team import ALONE, Team

MetricFunction = Callable[..., float]

# Work is counted in cheap terms, of which a core does about twenty a nanosecond.
_COST_OF_TERM = {
    Term.RELATIVE_GAP: 4,
    Term.POWER_OF_GAP: 16,
    Term.DIVERGENCE: 24,
    Term.LIBM_POWER_OF_GAP: 200,
    Term.LIBM_DIVERGENCE: 200,
}
_COST_OF_PAIR = 16
_THREADS_FROM = 1 << 25
_LONGEST_TASK = 1 << 28
_MOST_FRESH_ENTRIES = 1 << 24  # in the rows of a block, whose pages may all have to be cleared
_RESULTS_AT_A_TIME = 256  # of a callable, at least


def pdist(
    X: ArrayLike,
    metric: str | MetricFunction = "euclidean",
    *,
    dtype: DTypeLike = np.float64,
    out: Array | None = None,
    workers: int | None = None,
    **metric_args: Any,
) -> Array:
    """The distance between each pair of rows, in SciPy's condensed order.

    Parameters
    ----------
    X : array_like or sparse, shape (n, d)
        One observation a row.
    metric : str or callable
        A name from SciPy's ``pdist``; manhattan, haversine, spearman, nan_euclidean or gower; or a
        function of two rows.
    dtype : float64 or float32
        Of the result. The arithmetic is float64 either way.
    out : ndarray, shape (n * (n - 1) // 2,), optional
        Where to write; it may be a memory map. A float32 `out` implies that dtype.
    workers : int, optional
        Threads. By default the cores that the process may use, capped by OMP_NUM_THREADS.
    **metric_args
        SciPy's ``w``, ``p``, ``V`` and ``VI``; ``kinds`` for gower; ``missing`` for correlation
        and spearman; or whatever a callable takes.

    Examples
    --------
    >>> pdist([[0, 0], [3, 4], [6, 8]])
    array([ 5., 10.,  5.])
    """
    measure = metric if callable(metric) else find_metric(metric, metric_args)
    X, arguments = read_observations(X, measure, "X", metric_args)
    workers = None if workers is None else _resources.check_workers(workers)
    count = X.shape[0]
    pairs = count * (count - 1) // 2
    if dtype is not np.float64 and dtype not in (np.dtype(np.float64), np.dtype(np.float32)):
        raise ValueError(f"dtype must be float64 or float32, not {dtype!r}")
    if out is None:
        held = resident_bytes(stored_numbers(X))
        out = empty_condensed(count, dtype, held, "pass a numpy.memmap as out, or ")
    else:
        _check_out(out, pairs, np.dtype(dtype), X)
    data = Observations(X, "X", like_scipy=False)
    if not isinstance(measure, Metric):
        call_for_each_pair(out, data, measure, metric_args, ALONE.report)
    elif count == 1:
        if not measure.takes_gaps(arguments):
            data.check()  # nothing to compare, but a gap is still an error
    else:
        recipe = measure.prepare(data, **arguments)
        is_small = is_small_job(*X.shape)
        with Team(1 if is_small else workers or _resources.default_workers()) as team:
            try:
                fill_distances(Matrix(out, count, True), recipe, team)
            except UndefinedDistance as fault:
                raise explain(fault, recipe, measure, "X", None, out.dtype) from None
    return out


def is_small_job(count: int, features: int) -> bool:
    """Too small for threads even under a costly metric."""
    return count * count * features < _THREADS_FROM // 32


def read_observations(
    X: Any, metric: Metric | MetricFunction, name: str, arguments: Mapping[str, Any]
) -> tuple[Array, Mapping[str, Any]]:
    """The table, and the metric's arguments. A callable may compare anything, such as words."""
    if callable(metric):
        array = as_array(X, name)
    elif metric.name == "gower":
        array, kinds = encode(X, name, arguments.get("kinds"))
        arguments = {**arguments, "kinds": kinds}
    else:
        array = as_csr(X, name) if is_sparse(X) else as_real_array(X, name)
    check_table(array, name)
    return array, arguments


def empty_condensed(count: int, dtype: DTypeLike, held: int, way_out: str) -> Array:
    pairs, itemsize = count * (count - 1) // 2, np.dtype(dtype).itemsize
    limit = _resources.default_memory(pairs * itemsize, held)
    if pairs * itemsize > limit:
        raise MemoryError(
            f"the distances of {count:,} rows need {_resources.format_size(pairs * itemsize)}, but "
            f"only {_resources.format_size(limit)} may be used; {way_out}use at most "
            f"{math.isqrt(2 * limit // itemsize):,} rows"
        )
    return np.empty(pairs, dtype)


def _check_out(out: Array, pairs: int, dtype: np.dtype[Any], X: Array) -> None:
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, not {type(out).__name__}")
    if out.shape != (pairs,):
        raise ValueError(f"out must have shape ({pairs},), not {out.shape}")
    if out.dtype not in (dtype, np.float32):
        raise ValueError(f"out holds {out.dtype}, but dtype is {dtype}")
    if not out.flags.carray:
        raise ValueError("out must be writable, contiguous and aligned")
    if np.may_share_memory(out, stored_numbers(X)):
        raise ValueError("out overlaps X")


class UndefinedDistance(Exception):
    """Holds a pair of a recipe's points, for `explain` to put into words."""


def explain(
    fault: UndefinedDistance,
    recipe: Recipe,
    metric: Metric,
    name: str,
    rows: Array | None,
    dtype: DTypeLike = np.float64,
) -> ValueError:
    """`rows` says which of the user's rows the recipe holds, if not all."""
    pair = np.sort(fault.args)
    distance = Matrix.band(2, 0, 1)
    Distances(recipe.take(pair)).fill(distance, 0, 1, 0, 2)
    if recipe.undefined and (recipe.finish == Finish.RATIO or np.isnan(distance.first_row()[0])):
        cause = f"is undefined, because {recipe.undefined}"
    else:
        cause = f"overflows {np.dtype(dtype)}; rescale the data"
    i, j = pair if rows is None else rows[pair]
    return ValueError(f"the {metric.name} distance of rows {i} and {j} of {name} {cause}")


def fill_distances(out: Matrix, recipe: Recipe, team: Team) -> None:
    if fault := _run(recipe, out, team):
        raise UndefinedDistance(*fault)


def pair_work(recipe: Recipe) -> int:
    """In cheap terms."""
    features = recipe.points.features
    if recipe.is_thin:
        features = 16 * stored_numbers(recipe.points.values).size // recipe.points.values.shape[0]
    return features * _COST_OF_TERM.get(recipe.term, 1) + _COST_OF_PAIR


def _run(recipe: Recipe, out: Matrix, team: Team) -> tuple[int, int] | None:
    """Fill the matrix block by block. Gives the first pair whose distance is not finite."""
    distances = Distances(recipe)
    count, features, cost = len(recipe.points), recipe.points.features, pair_work(recipe)
    if count * count // 2 * cost < _THREADS_FROM:
        return distances.fill(out, 0, count, 0, count)
    if recipe.doubts is not None:  # at worst, every pair is computed again
        cost += features * (features if recipe.mixing is not None else 32)
    # Tall blocks repay the transposing of their columns; wide ones write whole pages.
    height = min(count // 8, 16 * features + 256, 1024, math.isqrt(_LONGEST_TASK // cost))
    height = max(min(height, _MOST_FRESH_ENTRIES // count) // 4 * 4, 4)
    width = max(_LONGEST_TASK // cost // height // 64, 1) * 64
    corners = [
        (row, column) for row in range(0, count, height) for column in range(row + 1, count, width)
    ]
    # Neighbouring blocks share pages, which two threads would both have the kernel clear.
    corners.sort(key=lambda corner: corner[1] - corner[0])

    def fill_block(index: int, worker: int) -> tuple[int, int] | None:
        row, column = corners[index]
        if worker == 0:
            team.report(index / len(corners))
        return distances.fill(
            out, row, min(row + height, count), column, min(column + width, count)
        )

    return min(filter(None, team.map(fill_block, len(corners))), default=None)


def call_for_each_pair(
    out: Array,
    data: Observations,
    function: MetricFunction,
    arguments: Mapping[str, Any],
    report: Callable[[float], None],
) -> None:
    values = data.values
    values = (as_float64(values) if values.dtype.kind in "fiu" else values).view()
    values.flags.writeable = False
    rows, start, results = list(values), 0, list[Any]()
    call = partial(function, **arguments) if arguments else function
    for i, row in enumerate(rows[:-1]):
        results += map(call, repeat(row), rows[i + 1 :])
        if len(results) >= _RESULTS_AT_A_TIME or i == len(rows) - 2:
            _store_results(results, out, start, data)
            start += len(results)
            results.clear()
            report(start / len(out))


def _store_results(results: list[Any], out: Array, start: int, data: Observations) -> None:
    found = as_real_array(results, "what the metric returns")
    if found.size != len(results):
        raise TypeError(f"the metric must return one number, but gave {results[0]!r}")
    with np.errstate(over="ignore"):
        out[start : start + found.size] = found = found.ravel()
    is_bad = np.isnan(found) | (np.isinf(out[start : start + found.size]) & np.isfinite(found))
    if is_bad.any():
        i, j = pair_at(start + int(is_bad.argmax()), len(data.values))
        raise ValueError(
            f"the metric gave {found[is_bad][0]} for rows {i} and {j} of {data.name}, which is not "
            f"a {out.dtype} distance"
        )

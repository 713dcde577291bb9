"""`linkage` and `plan`: read the job, choose the route, run it, label the merges."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _distance_checks, _resources, _tuning
from ._arrays import Array, Floats, resident_bytes
from ._core.matrix import Matrix
from ._job import Job
from ._matrix_route import merge_all
from ._metrics import Observations
from ._pdist import MetricFunction, fill_distances
from ._plan import Plan, Route, choose_route, copy_dtype, describe
from ._team import ALONE, Team

Algorithm = Literal["auto", "chain", "queue"]


def linkage(
    y: ArrayLike,
    method: str = "single",
    metric: str | MetricFunction | None = None,
    *,
    algorithm: Algorithm = "auto",
    preserve_input: bool = True,
    workers: int | None = None,
    max_memory: int | float | str | None = None,
    **metric_args: Any,
) -> Floats:
    """Cluster by merging a closest pair of clusters until one is left.

    Parameters
    ----------
    y : array_like
        Condensed distances (1-D), observations (2-D), or a square distance matrix with
        ``metric="precomputed"``.
    method : str
        single, complete, average, weighted, ward, centroid or median.
    metric : str or callable, optional
        For observations; see `pdist`. Euclidean by default.
    algorithm : {"auto", "chain", "queue"}
        "chain" is the nearest-neighbour chain, for all linkages but centroid and median. "queue"
        is the priority-queue path.
    preserve_input : bool
        False lets given distances be overwritten, which saves memory.
    workers : int, optional
        Threads. By default the cores that the process may use, capped by OMP_NUM_THREADS. The
        result does not depend on it.
    max_memory : int or str, optional
        A bound on the memory used beyond the input, in bytes or as text such as "4GB".
    **metric_args
        Passed to the metric.

    Returns
    -------
    Z : ndarray, shape (n - 1, 4)
        SciPy's linkage matrix: two children, a height and a count for each merge.

    Examples
    --------
    >>> linkage([[0], [1], [3], [7]], "complete")
    array([[0., 1., 1., 2.],
           [2., 4., 3., 3.],
           [3., 5., 7., 4.]])
    """
    job = Job(y, method, metric, algorithm, preserve_input, workers, max_memory, metric_args)
    route = choose_route(job)
    if route.workers == 1:
        return _run(job, route, ALONE)
    with Team(route.workers) as team:
        return _run(job, route, team)


def plan(
    y: ArrayLike,
    method: str = "single",
    metric: str | MetricFunction | None = None,
    *,
    algorithm: Algorithm = "auto",
    preserve_input: bool = True,
    workers: int | None = None,
    max_memory: int | float | str | None = None,
    **metric_args: Any,
) -> Plan:
    """The route that `linkage` would take with these arguments, and its peak memory.

    No distance is computed. A job that cannot fit raises the MemoryError that `linkage` would.

    Examples
    --------
    >>> plan(np.zeros((5000, 3)), "ward").observations
    5000
    """
    job = Job(y, method, metric, algorithm, preserve_input, workers, max_memory, metric_args)
    return describe(job, choose_route(job))


def _run(job: Job, route: Route, team: Team) -> Floats:
    method, matrix = job.method, _matrix_of(job, team)
    _expect_safe_range(matrix, job)
    merges = merge_all(matrix, method, route, team)
    if merges is not None:
        return merges.to_linkage_matrix(method.is_reducible)

    noise = _distance_checks.noise_level(job.data if job.metric is None else matrix.array)
    exponent = _distance_checks.diagnose(matrix, method, noise)
    matrix, route = _cleaned(matrix, exponent, job, route)
    merges = merge_all(matrix, method, route, team)
    assert merges is not None
    Z = merges.to_linkage_matrix(method.is_reducible)
    is_finite = np.isfinite(Z[:, 2])
    with np.errstate(over="ignore"):
        Z[:, 2] = np.ldexp(Z[:, 2], -exponent)
    if np.isinf(Z[is_finite, 2]).any():
        raise ValueError(f"the {method.name} heights overflow float64; rescale the data")
    return Z


def _expect_safe_range(matrix: Matrix, job: Job) -> None:
    low, high = _distance_checks.safe_range(job.method, matrix.array.itemsize == 4)
    matrix.expect(low, high, not job.method.is_geometric)


def _matrix_of(job: Job, team: Team) -> Matrix:
    data, size = job.data, job.size
    if job.metric is not None:
        like_scipy = size <= _tuning.SCIPY_TIES_UP_TO or job.algorithm == "chain"
        out = np.empty(size * (size - 1) // 2)
        observations = Observations(data, "y", like_scipy)
        fill_distances(out, observations, job.metric, job.metric_args, job.workers)
        return Matrix(out, size, True)
    matrix = None if job.needs_copy else Matrix(data, size, job.may_overwrite)
    if data.ndim == 2:
        _distance_checks.check_square(data, matrix, team)
    return matrix or Matrix(_condensed_copy(data, size, copy_dtype(job, size)), size, True)


def _condensed_copy(data: Array, size: int, dtype: type[np.floating]) -> Array:
    out = np.empty(size * (size - 1) // 2, dtype)
    for start, values in _distance_checks.condensed_runs(data):
        out[start : start + len(values)] = values
    return out


def _cleaned(matrix: Matrix, exponent: int, job: Job, route: Route) -> tuple[Matrix, Route]:
    """The matrix without noise and in range. One that must not change is copied."""
    pairs = matrix.size * (matrix.size - 1) // 2
    # Heights that were scaled down may overflow at the end, and an error leaves the input whole.
    if matrix.is_scratch and (exponent >= 0 or matrix.array is not job.data):
        out = matrix.array.reshape(-1)[:pairs]
    else:
        needed = pairs * matrix.array.itemsize
        limit = job.max_memory or _resources.default_memory(needed, resident_bytes(job.data))
        if needed > limit:
            raise MemoryError(
                "y has entries that are below zero by rounding or of extreme size, and a cleaned "
                f"copy needs {_resources.format_size(needed)}, but max_memory is "
                f"{_resources.format_size(limit)}"
            )
        out = np.empty(pairs, matrix.array.dtype)
        cache = max(_tuning.CACHE_FLOOR, min(needed // 25, limit - needed))
        route = replace(route, spare=cache)
    _distance_checks.clean(matrix, exponent, out)
    matrix = Matrix(out, matrix.size, True)
    _expect_safe_range(matrix, job)
    return matrix, route

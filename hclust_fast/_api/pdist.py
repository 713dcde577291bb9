"""Condensed pairwise distances."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._core.distances.matrix import Matrix
from .._distances.fill import (
    UndefinedDistance,
    empty_condensed,
    explain,
    fill_distances,
    is_too_small_for_threads,
)
from .._distances.metrics.function import MetricFunction, call_for_each_pair
from .._distances.metrics.registry import Metric, find_metric, read_observations
from .._inputs.arrays import (
    Array,
    resident_bytes,
)
from .._inputs.observations import Observations
from .._inputs.sparse import stored_numbers
from .._runtime import machine_limits
from .._runtime.thread_pool import ALONE, ThreadPool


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
        A name from SciPy's ``pdist``; manhattan, haversine, spearman, tanimoto, nan_euclidean or
        gower; or a function of two rows.
    dtype : float64 or float32
        Of the result. The arithmetic is float64 either way.
    out : ndarray, shape (n * (n - 1) // 2,), optional
        Where to write; it may be a memory map. A float32 `out` implies that dtype.
    workers : int, optional
        Threads. By default the cores that the process may use, capped by OMP_NUM_THREADS.
    **metric_args
        SciPy's ``w``, ``p``, ``V`` and ``VI``; ``kinds`` for gower; ``missing`` for correlation
        and spearman; or whatever a callable takes. Under tanimoto, jaccard, dice and hamming,
        ``packed=True`` says that the rows are bits packed into unsigned integers.

    Returns
    -------
    ndarray, shape (n * (n - 1) // 2,)
        The distance of rows i < j is at position n * i - i * (i + 1) // 2 + j - i - 1.

    Raises
    ------
    ValueError
        For an infinite value, a missing one that the metric does not allow, or a distance that is
        undefined or overflows. The message names the row or the pair.
    MemoryError
        If the result does not fit the machine and there is no `out`.

    References
    ----------
    Gower (1971), A general coefficient of similarity and some of its properties, Biometrics 27.

    Examples
    --------
    >>> pdist([[0, 0], [3, 4], [6, 8]])
    array([ 5., 10.,  5.])
    >>> pdist(np.packbits([[1, 1, 1, 0], [0, 1, 1, 1]], axis=1), "tanimoto", packed=True)
    array([0.5])
    """
    measure = metric if callable(metric) else find_metric(metric, metric_args)
    X, arguments = read_observations(X, measure, "X", metric_args)
    workers = machine_limits.check_workers(workers)
    count = X.shape[0]
    pairs = count * (count - 1) // 2
    if dtype is not np.float64 and dtype not in (np.dtype(np.float64), np.dtype(np.float32)):
        raise ValueError(f"dtype must be float64 or float32, not {dtype!r}")
    if out is None:
        held = resident_bytes(stored_numbers(X))
        out = empty_condensed(count, dtype, held, "Pass a numpy.memmap as out, or use")
    else:
        _check_out(out, pairs, np.dtype(dtype), X)
    data = Observations(X, "X", like_scipy=False)
    if not isinstance(measure, Metric):
        call_for_each_pair(out, data, measure, metric_args, ALONE.report)
    elif count == 1:
        if not measure.takes_missing:
            data.check()  # nothing to compare, but a missing value is still an error
    else:
        with ThreadPool(
            machine_limits.workers_for(workers, is_too_small_for_threads(*X.shape))
        ) as threads:
            data.threads = threads
            spec = measure.prepare(data, **arguments)
            try:
                fill_distances(Matrix(out, count, True), spec, threads)
            except UndefinedDistance as fault:
                raise explain(fault, spec, measure, "X", None, out.dtype) from None
    return out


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

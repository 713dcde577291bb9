"""Cophenetic distances, and how well they agree with the original ones."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.distances.matrix import Matrix
from .._core.tools.cophenetic import Cophenetic
from .._core.tools.dendrogram import pruned
from .._distances.fill import UndefinedDistance, band_of, empty_condensed, pair_work
from .._distances.metrics.function import MetricFunction
from .._distances.spec import DistanceSpec
from .._inputs.arrays import Array, Floats
from .._routes.distance_source import check_same_size, opened, read_request
from .._runtime import machine_limits
from .._runtime.thread_pool import LONGEST_TASK, ThreadPool
from .cut import child_sizes, read_linkage_matrix

_BAND_ENTRIES = 1 << 22


def cophenet(Z: ArrayLike, *, workers: int | None = None) -> Floats:
    """For each pair of observations, in condensed order, the height of the merge that joins them.

    Parameters
    ----------
    Z : array_like, shape (n - 1, 4)
        A linkage matrix.
    workers : int, optional
        Threads, as for `linkage`.

    Returns
    -------
    ndarray, shape (n * (n - 1) // 2,)

    Raises
    ------
    ValueError
        If `Z` is not a linkage matrix.
    MemoryError
        If the result does not fit the machine.

    Examples
    --------
    >>> cophenet([[0, 1, 1.0, 2], [2, 3, 2.0, 3]])
    array([1., 2., 2.])
    """
    Z = read_linkage_matrix(Z)
    count = len(Z) + 1
    workers = machine_limits.check_workers(workers)
    out = empty_condensed(count, np.float64, 0)
    with ThreadPool(machine_limits.workers_for(workers, count < 1000)) as threads:
        threads.split_triangle(
            partial(Cophenetic(Z, Z[:, 2]).write, Matrix(out, count, True)), count
        )
    return out


def cophenetic_correlation(
    Z: ArrayLike,
    y: ArrayLike,
    metric: str | MetricFunction | None = None,
    *,
    leaves: ArrayLike | None = None,
    workers: int | None = None,
    **metric_args: Any,
) -> float:
    """Pearson's correlation of the cophenetic distances with the original ones.

    `y` and `metric` are as for `linkage`. No matrix is built from observations. The result is NaN
    if either kind of distance is the same for all pairs. With `leaves`, `y` holds only those
    observations, in that order, and only their pairs count.

    Parameters
    ----------
    Z : array_like, shape (n - 1, 4)
        A linkage matrix.
    y, metric, **metric_args
        Distances or observations, as for `linkage`.
    leaves : array_like of int, optional
        The leaves of `Z` that `y` describes.
    workers : int, optional
        Threads, as for `linkage`.

    Returns
    -------
    float
        From -1 to 1, or NaN.

    Raises
    ------
    ValueError
        If `Z` and `y` differ in size, or either holds an infinite distance.

    References
    ----------
    Sokal and Rohlf (1962), The comparison of dendrograms by objective methods, Taxon 11.

    Examples
    --------
    >>> round(cophenetic_correlation([[0, 1, 1.0, 2], [2, 3, 2.0, 3]], [[0], [1], [3]]), 3)
    0.866
    """
    Z, request = read_linkage_matrix(Z), read_request(y, metric, workers, metric_args)
    Z = Z if leaves is None else pruned(Z, _read_leaves(leaves, len(Z) + 1))
    count = len(Z) + 1
    check_same_size(Z, request)
    if np.isinf(Z[:, 2]).any():
        raise ValueError(
            "Z has an infinite height, as after max_height, so the correlation is undefined"
        )
    if count < 3:
        return math.nan
    pairs = np.multiply(*child_sizes(Z))
    heights = np.ldexp(Z[:, 2] - Z[-1, 2], -math.frexp(Z[:, 2].max())[1])
    heights -= np.average(heights, weights=pairs)
    tree = Cophenetic(Z, heights)

    with opened(request) as (source, threads):
        band = partial(_band, source)
        # Sums about a typical distance do not cancel, and in its units they do not overflow.
        first = band(0, 1).first_row()
        factor = 2.0 ** min(-math.frexp(first.max())[1], 1000)
        shift = np.sort(first)[len(first) // 2] * factor
        step = _BAND_ENTRIES // count
        if isinstance(source, DistanceSpec):
            step = min(
                step, LONGEST_TASK // (count * pair_work(source)), 32 + 2 * source.points.features
            )
        sums = threads.split(
            lambda start, stop, _: tree.moments(band(start, stop), factor, shift, start, stop),
            count - 1,
            max(step // 4 * 4, 4),
        )
    total, squares, products = (sum(column) for column in zip(*sums, strict=True))
    if not math.isfinite(squares):
        raise ValueError(
            "y has an infinite or far too large distance, so the correlation is undefined"
        )
    spread = math.sqrt(max(squares - total**2 / pairs.sum(), 0) * (pairs * heights**2).sum())
    return min(max(products / spread, -1.0), 1.0) if spread else math.nan


def _read_leaves(leaves: ArrayLike, count: int) -> Array:
    array = np.asarray(leaves)
    is_list = (
        array.ndim == 1 and array.dtype.kind in "iu" and 0 < len(np.unique(array)) == len(array)
    )
    if not (is_list and 0 <= array.min() <= array.max() < count):
        raise ValueError(f"leaves must be distinct whole numbers from 0 to {count - 1}")
    return array.astype(np.intp)


def _band(source: Matrix | DistanceSpec, start: int, stop: int) -> Matrix:
    """A matrix in which these rows can be read."""
    if isinstance(source, Matrix):
        return source
    band, fault = band_of(source, start, stop)
    if fault:
        raise UndefinedDistance(*fault)
    return band

"""Orders the leaves of a tree so that neighbours are as near as the tree allows."""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.distances.matrix import Matrix
from .._core.tools.leaf_order import BAND, Ordering
from .._distances.fill import UndefinedDistance, fill_distances
from .._distances.memory import BYTES_PER_WORKER
from .._distances.metrics.function import MetricFunction
from .._inputs.arrays import Array, Floats
from .._plan import costs
from .._plan.request import Request
from .._routes.distance_source import check_same_size, opened
from .._runtime import machine_limits
from .._runtime.thread_pool import ThreadPool
from .cut import child_sizes, read_linkage_matrix

_LONGEST_RUN = 1 << 23  # terms of the merges that one thread takes in one go
_LONGEST_BAND = 1 << 32


def optimal_leaf_ordering(
    Z: ArrayLike,
    y: ArrayLike,
    metric: str | MetricFunction | None = None,
    *,
    workers: int | None = None,
    max_memory: int | float | str | None = None,
    **metric_args: Any,
) -> Floats:
    """A copy of `Z` with children swapped so that the path along the leaves is the shortest.

    `y` and `metric` are as for `linkage`. Of the two mirror orders, it gives the one that leaves
    the last merge as it is. It takes 8n² bytes and cubic time.

    Parameters
    ----------
    Z : array_like, shape (n - 1, 4)
        A linkage matrix.
    y, metric, **metric_args
        Distances or observations, as for `linkage`.
    workers, max_memory
        As for `linkage`.

    Returns
    -------
    ndarray, shape (n - 1, 4)

    Raises
    ------
    ValueError
        If `Z` and `y` differ in size.
    MemoryError
        If the square of distances does not fit `max_memory`.

    References
    ----------
    Bar-Joseph, Gifford and Jaakkola (2001), Fast optimal leaf ordering for hierarchical clustering,
    Bioinformatics 17.

    Examples
    --------
    >>> optimal_leaf_ordering([[0, 1, 1.0, 2], [2, 3, 2.0, 3]], [[0], [1], [3]])
    array([[1., 0., 1., 2.],
           [2., 3., 2., 3.]])
    """
    Z = read_linkage_matrix(Z)
    request = Request(y, "single", metric, metric_args, workers=workers, max_memory=max_memory)
    check_same_size(Z, request)
    ordering_memory(request)
    return order_leaves(Z, request)


def ordering_memory(request: Request) -> int:
    """The bytes for a square, and a band of it for each worker, or a MemoryError."""
    if request.pairs is not None:
        raise ValueError("optimal_ordering needs the square of all distances, not listed pairs")
    n = request.n
    workers = machine_limits.workers_for(request.workers, n < costs.SCORING_THREADS_FROM)
    needed = 8 * n * n + 256 * n + workers * (8 * BAND * n + BYTES_PER_WORKER)
    needed += request.input_memory(n, workers) + (
        0 if request.builtin else request.matrix_copy_bytes(n)
    )
    request.check_fits(f"ordering {n:,} leaves", needed, "Raise it, or order fewer leaves")
    return needed


def order_leaves(Z: Floats, request: Request) -> Floats:
    count, result = request.n, Z.copy()
    if count < 3:
        return result
    ordering = Ordering(Z, square := np.zeros((count, count)))
    with opened(request) as (source, threads):
        if isinstance(source, Matrix):
            threads.split_triangle(partial(ordering.copy_rows, source), count)
        else:
            try:
                fill_distances(Matrix(square, count, True), source.take(ordering.leaves), threads)
            except UndefinedDistance as fault:
                raise UndefinedDistance(*ordering.leaves[list(fault.args)]) from None
        threads.split(ordering.fold_down, count, 256)
        _solve(ordering, Z, threads)
    is_swapped = ordering.swaps()
    result[is_swapped, :2] = Z[is_swapped, 1::-1]
    return result


def _solve(ordering: Ordering, Z: Floats, threads: ThreadPool) -> None:
    """Small merges go in runs, and large ones band by band on all threads."""
    count, steps = len(Z) + 1, np.arange(len(Z))
    if count**3 < _LONGEST_RUN:
        return ordering.solve(steps, 0, count)
    left, right = child_sizes(Z)
    terms = left * right * np.minimum(Z[:, 3], 16 * np.minimum(left, right) ** 2)
    is_large = terms >= _LONGEST_RUN
    starts = np.flatnonzero(np.diff(terms.cumsum() // _LONGEST_RUN, prepend=-1))
    for first, stop in pairwise(np.union1d(starts, np.append(steps[is_large] + 1, len(Z)))):
        run: Array = steps[first:stop]
        if is_large[first]:
            rows = int(left[first])
            band = int(min(BAND, -(-rows // 2), _LONGEST_BAND * rows // terms[first] + 4))
            threads.split(partial(_solve_band, ordering, run), rows, band)
        else:
            ordering.solve(run, 0, count)
    return None


def _solve_band(ordering: Ordering, steps: Array, start: int, stop: int, worker: int) -> None:
    ordering.solve(steps, start, stop)

"""The most central member of each cluster."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._distances.medoids.clusters import BYTES_OF_RESULTS, Clusters
from .._distances.medoids.given import (
    BYTES_OF_CALLS,
    LINKS_AT_A_TIME,
    sums_of_function,
    sums_of_matrix,
    sums_of_pairs,
)
from .._distances.medoids.points import search_memory, sums_of_points
from .._distances.memory import kernel_features
from .._distances.metrics.function import MetricFunction
from .._distances.spec import DistanceSpec
from .._inputs.arrays import Array, as_array
from .._inputs.observations import Observations
from .._plan.request import Request
from .._plan.run import Run
from .._routes.distance_source import opened, workers_that_fit
from .._runtime.thread_pool import ALONE, ThreadPool
from .cells import grouped

_BYTES_PER_ITEM = 280


def medoids(
    y: ArrayLike,
    labels: ArrayLike,
    metric: str | MetricFunction | None = None,
    *,
    weights: ArrayLike | None = None,
    absent: float | None = None,
    workers: int | None = None,
    max_memory: int | float | str | None = None,
    **metric_args: Any,
) -> NDArray[np.intp]:
    """For each cluster, the member with the least summed distance to the other members.

    Among members whose sums agree to rounding, the first is taken. Where distances are infinite,
    the member with the fewest of those wins, and the finite ones decide among equals. No matrix is
    built from observations.

    Parameters
    ----------
    y, metric, absent, **metric_args
        Distances, listed pairs or observations, as for `linkage`.
    labels : array_like of int, shape (n,)
        Clusters numbered from 0, as `cut` gives them. The label -1 is for no cluster.
    weights : array_like, shape (n,), optional
        Positive. The distance to a member of weight 3 counts three times.
    workers, max_memory
        As for `linkage`. The result depends on neither.

    Returns
    -------
    ndarray of int, shape (labels.max() + 1,)
        For each label, the position of its medoid in `y`.

    Raises
    ------
    ValueError
        For a label below the largest that has no member, a missing value, or a negative or
        undefined distance.
    MemoryError
        Before any work, if the job does not fit `max_memory`.

    References
    ----------
    Kaufman and Rousseeuw (1990), Finding Groups in Data, chapter 2.

    Examples
    --------
    >>> medoids([[0], [1], [5], [20], [22], [21]], [0, 0, 0, 1, 1, 1])
    array([1, 5])
    """
    request = Request(
        y,
        "single",
        metric,
        metric_args,
        weights,
        workers=workers,
        max_memory=max_memory,
        absent=absent,
    )
    codes, sizes = _read_labels(labels, request.n)
    workers = workers_that_fit(request, "finding the medoids", partial(_memory, request))
    request.workers = workers
    if request.n == 1 or not len(sizes):
        Run(request, ALONE).prepare_points(False)  # a missing value is still an error
        return np.zeros(len(sizes), np.intp)
    clusters = Clusters.weighted(grouped(codes), sizes, request.sizes)
    if callable(request.metric):
        data = Observations(request.data, "y", False)
        sums = sums_of_function(data, request.metric, request.metric_args, clusters)
    elif request.pairs is not None:
        with ThreadPool(workers) as threads:
            sums = sums_of_pairs(request.pairs, clusters, threads)
    else:
        with opened(request) as (source, threads):
            if isinstance(source, DistanceSpec):
                sums = sums_of_points(source, clusters, threads)
            else:
                sums = sums_of_matrix(source, clusters, threads)
    return clusters.medoids(sums)


def _read_labels(labels: ArrayLike, count: int) -> tuple[Array, Array]:
    """The labels, and the size of each cluster."""
    array = as_array(labels, "labels")
    if array.shape != (count,):
        raise ValueError(f"labels must have shape ({count},), not {array.shape}")
    advice = "numpy.unique(labels, return_inverse=True) numbers any labels from 0"
    if array.dtype.kind not in "iu":
        raise TypeError(f"labels must be whole numbers, not {array.dtype}; {advice}")
    if array.min() < -1:
        row = array.argmin()
        raise ValueError(f"the label of row {row} is {array[row]}, but must be -1 or more")
    # A label beyond the number of rows leaves a smaller one without members.
    codes = np.minimum(array, min(count, np.iinfo(array.dtype).max)).astype(np.intp)
    sizes = np.bincount(codes + 1)[1:]
    if not sizes.all():
        raise ValueError(f"no row has the label {sizes.argmin()}, so it has no medoid; {advice}")
    return codes, sizes


def _memory(request: Request, workers: int) -> int:
    """An upper bound on the bytes used beyond the input."""
    n = request.n
    total = _BYTES_PER_ITEM * n + request.converting + request.input_memory(n, workers)
    total += workers * (min(BYTES_OF_RESULTS, 512 * n) + (1 << 17))
    if request.builtin is not None:
        features = kernel_features(request.data, request.builtin)
        return total + search_memory(n, features) + workers * 64 * features
    if request.pairs is not None:  # which may all be sorted in one bucket
        count = request.pairs.count
        return total + 32 * count + (96 + 32 * workers) * min(count, LINKS_AT_A_TIME)
    return total + (request.matrix_copy_bytes(n) if request.metric is None else BYTES_OF_CALLS)

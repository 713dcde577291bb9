"""`linkage` and `plan`: read the request, choose the route, run it, label the merges."""

import logging
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any, Literal, NamedTuple

from numpy.typing import ArrayLike

from .._distances.metrics.function import MetricFunction
from .._inputs.arrays import Floats
from .._plan.choice import Route, choose_route
from .._plan.request import Request
from .._plan.run import Run
from .._routes.table import TABLE
from .._runtime import simd_level
from .._runtime.progress import LOGGER, Callback, reporting
from .._runtime.thread_pool import ALONE, ThreadPool
from .leaf_order import order_leaves, ordering_memory

Algorithm = Literal["auto", "chain", "queue"]

_INFO_FROM = 1000  # observations. Smaller calls come by the thousand, so they log at DEBUG.


class Plan(NamedTuple):
    """What `linkage` would do.

    Attributes
    ----------
    route : str
        The steps, in words. They may change between releases.
    observations : int
    memory : int
        An upper bound on the bytes used beyond the input.
    workers : int
    level : str
        The SIMD level of the vector kernels.
    """

    route: str
    observations: int
    memory: int
    workers: int
    level: str


def linkage(
    y: ArrayLike,
    method: str = "single",
    metric: str | MetricFunction | None = None,
    optimal_ordering: bool = False,
    *,
    weights: ArrayLike | None = None,
    connectivity: Any = None,
    absent: float | None = None,
    max_height: float | None = None,
    algorithm: Algorithm = "auto",
    preserve_input: bool = True,
    workers: int | None = None,
    max_memory: int | float | str | None = None,
    progress: bool | Callback = False,
    executor: Any = None,
    **metric_args: Any,
) -> Floats:
    """Cluster by merging a closest pair of clusters until one is left.

    Parameters
    ----------
    y : array_like
        Condensed distances (1-D), observations (2-D, dense or sparse), or a square distance
        matrix with ``metric="precomputed"``. If that is sparse, it lists pairs; see `absent`.
    method : str
        single, complete, average, weighted, ward, centroid, median, member_median, ward.D, ward.D2
        or flexible.
    metric : str or callable, optional
        For observations; see `pdist`. Euclidean by default.
    optimal_ordering : bool
        Also order the leaves; see `optimal_leaf_ordering`. The input is then preserved.
    weights : array_like, shape (n,), optional
        Positive. Weight 3 gives the tree of three copies of the row, less their merges at zero.
    connectivity : sparse or dense array, shape (n, n), optional
        Only clusters that it links may merge, as in scikit-learn. Heights may then fall.
    absent : float, optional
        For listed pairs, the distance of every pair that `y` does not store: no less than any
        that it does, or inf. A stored zero is a distance, and a pair may be stored either way
        round or both. For single, complete, average and weighted linkage.
    max_height : float, optional
        Make only the merges up to this height, which can be far quicker. The clusters that are
        left are joined at infinity, so `Z` keeps its shape.
    algorithm : {"auto", "chain", "queue"}
        "chain" is the nearest-neighbour chain, for reducible linkages. "queue" is the
        priority-queue path.
    preserve_input : bool
        False lets given distances be overwritten, which saves memory.
    workers : int, optional
        Threads. By default the cores that the process may use, capped by OMP_NUM_THREADS. The
        result does not depend on it.
    max_memory : int or str, optional
        A bound on the memory used beyond the input, in bytes or as text such as "4GB".
    progress : bool or callable
        True shows a progress bar, which needs tqdm. A callable is given the fraction done.
    executor : dask.distributed.Client, optional
        Its workers run the passes over all pairs of observations. The result does not depend on it.
    **metric_args
        Passed to the metric; but ``beta``, -0.25 by default, is flexible linkage's own.

    Returns
    -------
    Z : ndarray, shape (n - 1, 4)
        SciPy's linkage matrix: two children, a height and a count for each merge.

    Raises
    ------
    ValueError
        For a missing value, a negative or undefined distance, an input that may be distances
        although no metric says so, or a linkage that does not go with the other arguments.
    MemoryError
        Before any work, if no route fits `max_memory`.

    References
    ----------
    Lance and Williams (1967), A general theory of classificatory sorting strategies, The Computer
    Journal 9.

    Müllner (2011), Modern hierarchical, agglomerative clustering algorithms, arXiv:1109.2378.

    Examples
    --------
    >>> linkage([[0], [1], [3], [7]], "complete")
    array([[0., 1., 1., 2.],
           [2., 4., 3., 3.],
           [3., 5., 7., 4.]])
    """
    request = Request(
        y, method, metric, metric_args, weights, connectivity, algorithm,
        True if optimal_ordering else preserve_input, workers, max_memory, max_height, absent,
    )  # fmt: skip
    if optimal_ordering:
        ordering_memory(request)
    Z = follow(request, choose_route(request, TABLE), progress, executor).Z
    return order_leaves(Z, request) if optimal_ordering else Z


def plan(
    y: ArrayLike,
    method: str = "single",
    metric: str | MetricFunction | None = None,
    optimal_ordering: bool = False,
    *,
    weights: ArrayLike | None = None,
    connectivity: Any = None,
    absent: float | None = None,
    max_height: float | None = None,
    algorithm: Algorithm = "auto",
    preserve_input: bool = True,
    workers: int | None = None,
    max_memory: int | float | str | None = None,
    progress: bool | Callback = False,
    executor: Any = None,
    **metric_args: Any,
) -> Plan:
    """The route that `linkage` would take with these arguments, and its peak memory.

    No distance is computed. A request that cannot fit raises the MemoryError that `linkage` would.

    Parameters
    ----------
    y, method, metric, optimal_ordering, weights, connectivity, absent, max_height, algorithm
        As for `linkage`.
    preserve_input, workers, max_memory, progress, executor, **metric_args
        As for `linkage`.

    Returns
    -------
    Plan

    Raises
    ------
    MemoryError
        If no route fits `max_memory`.

    Examples
    --------
    >>> plan([[0.0, 0.0]] * 5000, "ward").route
    'rounds on a k-d tree of centres'
    """
    request = Request(
        y, method, metric, metric_args, weights, connectivity, algorithm,
        True if optimal_ordering else preserve_input, workers, max_memory, max_height, absent,
    )  # fmt: skip
    found = describe(request, choose_route(request, TABLE), executor)
    if not optimal_ordering:
        return found
    memory = max(found.memory, ordering_memory(request))
    return found._replace(route=f"{found.route}; then the order of the leaves", memory=memory)


def link_each(rows: Floats, method: str, method_args: dict[str, Any]) -> Iterator[Floats]:
    """The tree of each row of condensed distances, on one thread. The rows are overwritten.

    The arguments are read once, which on a few dozen items takes as long as a tree.
    """
    if len(rows):
        request = Request(rows[0], method, None, {**method_args}, preserve_input=False, workers=1)
        route = choose_route(request, TABLE)
        for request.data in rows:
            yield route.follow(request, ALONE).Z


def describe(request: Request, route: Route, executor: Any) -> Plan:
    words = route.describe(request)
    if executor is not None:
        sent = "long passes" if _memory_on_cluster(request, route, executor) else "nothing"
        words += f"; {sent} on the cluster"
    return Plan(words, request.n, route.memory(request), route.workers, simd_level.current)


def _memory_on_cluster(request: Request, route: Route, executor: Any) -> int:
    """The bytes that each worker needs, or 0 if nothing is sent; once the client is checked."""
    distributed = sys.modules.get("distributed")  # which whoever has a client has imported
    if distributed is None or not isinstance(executor, distributed.Client):
        raise TypeError(
            f"executor must be a dask.distributed.Client, not {type(executor).__name__}; Dask is "
            "in the extra 'dask': pip install 'hclust_fast[dask]'"
        )
    if executor.asynchronous:
        raise TypeError("executor must be a Client that is not asynchronous")
    if executor.status != "running":
        raise ValueError(f"executor is a Client that is {executor.status}")
    return route.worker_memory(request)


def follow(request: Request, route: Route, progress: bool | Callback, executor: Any) -> Run:
    """Follow the route with the threads, the progress report and the Dask cluster that it needs."""
    dispatcher, level = None, logging.INFO if request.n >= _INFO_FROM else logging.DEBUG
    if not LOGGER.isEnabledFor(level):
        level = 0
    if executor is not None and (worker_memory := _memory_on_cluster(request, route, executor)):
        from .._runtime.dask_dispatch import DaskDispatcher  # not at start-up, as it loads asyncio

        dispatcher = DaskDispatcher(executor, worker_memory)
    elif route.workers == 1 and progress is False and not level:
        return route.follow(request, ALONE)
    with (
        reporting(progress, level) as tracker,
        dispatcher or nullcontext(),
        ThreadPool(route.workers, tracker, dispatcher) as threads,
    ):
        if level:
            threads.note(
                "%s linkage of %d observations, workers=%d: %s",
                request.method.name, request.n, route.workers, route.describe(request),
            )  # fmt: skip
        run = route.follow(request, threads)
        threads.note("finished")
        return run

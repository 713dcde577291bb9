"""`linkage` and `plan`: read the request, choose the route, run it, label the merges."""

import sys
from contextlib import nullcontext
from typing import Any, Literal

from numpy.typing import ArrayLike

from .._core.algorithms.merge_log import MergeLog
from .._distances.metrics.function import MetricFunction
from .._inputs.arrays import Floats
from .._plan.choice import choose_route
from .._plan.description import Plan, describe
from .._plan.memory import ordering_memory, worker_memory
from .._plan.request import Request
from .._plan.run import link_points
from .._plan.strategy import Route
from .._routes.connectivity import link_on_graph, plan_on_graph, read_links
from .._routes.matrix import link_matrix
from .._routes.matrix_input import read_matrix
from .._runtime.progress import Callback, reporting
from .._runtime.thread_pool import ALONE, ThreadPool
from .leaf_order import check_room, order_leaves

Algorithm = Literal["auto", "chain", "queue"]


def linkage(
    y: ArrayLike,
    method: str = "single",
    metric: str | MetricFunction | None = None,
    optimal_ordering: bool = False,
    *,
    weights: ArrayLike | None = None,
    connectivity: Any = None,
    algorithm: Algorithm = "auto",
    preserve_input: bool = True,
    workers: int | None = None,
    max_memory: int | float | str | None = None,
    progress: bool | Callback = False,
    executor: Any = None,
    **metric_args: Any,
) -> Floats:
    """DaskDispatcher by merging a closest pair of clusters until one is left.

    Parameters
    ----------
    y : array_like
        Condensed distances (1-D), observations (2-D, dense or sparse), or a square distance
        matrix with ``metric="precomputed"``.
    method : str
        single, complete, average, weighted, ward, centroid, median or member_median.
    metric : str or callable, optional
        For observations; see `pdist`. Euclidean by default.
    optimal_ordering : bool
        Also order the leaves; see `optimal_leaf_ordering`. The input is then preserved.
    weights : array_like, shape (n,), optional
        Positive. Weight 3 gives the tree of three copies of the row, less their merges at zero.
    connectivity : sparse or dense array, shape (n, n), optional
        Only clusters that it links may merge, as in scikit-learn. Heights may then fall.
    algorithm : {"auto", "chain", "queue"}
        "chain" is the nearest-neighbour chain, for the first five linkages. "queue" is the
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
    keeps = True if optimal_ordering else preserve_input
    request = Request(
        y, method, metric, weights, algorithm, keeps, workers, max_memory, metric_args
    )
    if executor is not None:
        _check_client(executor)
    if optimal_ordering:
        check_room(request)
    if connectivity is None:
        Z = _link(request, choose_route(request), progress, executor)
    else:
        plan_on_graph(request, links := read_links(connectivity, request))
        with reporting(progress) as tracker:
            Z = link_on_graph(request, links, tracker)
    return order_leaves(Z, request) if optimal_ordering else Z


def plan(
    y: ArrayLike,
    method: str = "single",
    metric: str | MetricFunction | None = None,
    optimal_ordering: bool = False,
    *,
    weights: ArrayLike | None = None,
    connectivity: Any = None,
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

    Examples
    --------
    >>> plan([[0.0, 0.0]] * 5000, "ward").route
    'rounds on a k-d tree of centres'
    """
    keeps = True if optimal_ordering else preserve_input
    request = Request(
        y, method, metric, weights, algorithm, keeps, workers, max_memory, metric_args
    )
    if executor is not None:
        _check_client(executor)
    if connectivity is None:
        found = describe(request, choose_route(request), executor is not None)
    else:
        found = plan_on_graph(request, read_links(connectivity, request))
    if not optimal_ordering:
        return found
    check_room(request)
    memory = max(found.memory, ordering_memory(request))
    return found._replace(route=f"{found.route}; then the order of the leaves", memory=memory)


def _check_client(executor: Any) -> None:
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


def _link(request: Request, route: Route, progress: bool | Callback, executor: Any) -> Floats:
    merges, dispatcher = MergeLog(request.n), None
    if executor is not None and route.has_passes:
        from .._runtime.dask_dispatch import DaskDispatcher  # not at start-up, as it loads asyncio

        dispatcher = DaskDispatcher(executor, worker_memory(request, route))
    elif route.workers == 1 and progress is False:
        return _run(request, route, merges, ALONE)
    with (
        reporting(progress) as tracker,
        dispatcher or nullcontext(),
        ThreadPool(route.workers, tracker, dispatcher) as threads,
    ):
        merges.progress = tracker
        return _run(request, route, merges, threads)


def _run(request: Request, route: Route, merges: MergeLog, threads: ThreadPool) -> Floats:
    if request.metric is not None:
        return link_points(request, route, merges, threads)
    return link_matrix(
        read_matrix(request, threads), request, route, request.sizes, merges, threads
    )

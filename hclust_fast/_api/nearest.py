"""Finds the nearest known observation to each new one."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core.stores.kdtree.build_order import tree_order
from .._core.tools.nearest import FullSearch, TreeSearch
from .._distances.fill import UndefinedDistance, explain, pair_work
from .._distances.metrics.registry import find_metric, read_observations
from .._distances.spec import DistanceSpec
from .._inputs.arrays import Array
from .._inputs.observations import Observations
from .._plan import costs
from .._runtime import machine_limits
from .._runtime.thread_pool import LONGEST_TASK, ThreadPool

_TREE_FROM = 200  # new rows
_TREE_UP_TO = 10  # columns


def nearest(
    X: ArrayLike,
    known: int,
    metric: str = "euclidean",
    *,
    workers: int | None = None,
    **metric_args: Any,
) -> NDArray[np.intp]:
    """For each row of `X` after the first `known`, the nearest of those first rows.

    The rows come in one table so that categories are coded alike. What a metric fits to the data,
    such as variances and ranges, is fitted to the known rows alone.

    Parameters
    ----------
    X : array_like or sparse, shape (n, d)
        The known rows, and then the new ones.
    known : int
        How many rows are known.
    metric : str
        A built-in metric of `pdist`, with its `metric_args`.
    workers : int, optional
        Threads, as for `linkage`.

    Returns
    -------
    ndarray of int, shape (n - known,)
        Positions among the known rows.

    Raises
    ------
    ValueError
        For a missing value or an undefined distance.

    Examples
    --------
    >>> nearest([[0], [10], [9], [2], [7]], 2)
    array([1, 0, 1])
    """
    measure = find_metric(metric, metric_args)
    table, arguments = read_observations(X, measure, "X", metric_args)
    count, features = table.shape
    if not (isinstance(known, int | np.integer) and 1 <= known <= count):
        raise ValueError(f"known must be a whole number from 1 to {count}, not {known!r}")
    workers = machine_limits.workers_for(machine_limits.check_workers(workers))
    data = Observations(table, "X", False, (np.arange(count) < known).astype(np.float64))
    spec, new = measure.prepare(data, **arguments), count - known
    suits_tree = measure.is_norm and features <= _TREE_UP_TO and not data.is_extreme
    with ThreadPool(workers) as threads:
        if suits_tree and new >= _TREE_FROM and known >= costs.KDTREE_FROM:
            points = np.roll(spec.points.dense(), new, axis=0)
            search = TreeSearch(points, tree_order(points, threads), new, spec.term, threads)
            threads.split(search.search, count, 512)
            return np.asarray(search.nearest - new)
        step = max(min(LONGEST_TASK // (known * pair_work(spec)), new // 4) // 32, 1) * 32
        try:
            found = threads.split(
                lambda start, stop, _: _search(spec, known, start, stop), new, step
            )
        except UndefinedDistance as fault:
            raise explain(fault, spec, measure, "X", None) from None
    return np.concatenate([np.empty(0, np.intp), *found])


def _search(spec: DistanceSpec, known: int, start: int, stop: int) -> Array:
    rows = np.append(np.arange(known), np.arange(known + start, known + stop))
    found, fault = FullSearch(spec.take(rows)).nearest(known)
    if fault:
        raise UndefinedDistance(*rows[list(fault)])
    return found

"""Finds the nearest known observation to each new one."""

import numbers
import sys
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core.tools.nearest import distances_to
from .._distances.fill import UndefinedDistance, explain
from .._distances.metrics.registry import Metric, find_metric, read_observations
from .._distances.spec import DistanceSpec
from .._inputs.arrays import Array, Floats, is_frame
from .._inputs.observations import Observations
from .._inputs.sparse import is_sparse, stored_numbers
from .._plan.choice import largest
from .._routes.nearest import Search, quickest_search
from .._runtime import machine_limits
from .._runtime.thread_pool import ThreadPool

_LEAST_BATCH = 1000  # new rows, for a search that has to prepare the known ones again


@overload
def nearest(
    X: ArrayLike, known: int | ArrayLike, metric: str = ..., return_distance: Literal[False] = ...,
    *, workers: int | None = ..., max_memory: int | float | str | None = ..., **metric_args: Any,
) -> NDArray[np.intp]: ...  # fmt: skip
@overload
def nearest(
    X: ArrayLike, known: int | ArrayLike, metric: str = ..., *, return_distance: Literal[True],
    workers: int | None = ..., max_memory: int | float | str | None = ..., **metric_args: Any,
) -> tuple[NDArray[np.intp], Floats]: ...  # fmt: skip
def nearest(
    X: ArrayLike,
    known: int | ArrayLike,
    metric: str = "euclidean",
    return_distance: bool = False,
    *,
    workers: int | None = None,
    max_memory: int | float | str | None = None,
    **metric_args: Any,
) -> NDArray[np.intp] | tuple[NDArray[np.intp], Floats]:
    """For each new row, the nearest of the known rows.

    What a metric fits to the data, such as variances and ranges, is fitted to the known rows alone.

    Parameters
    ----------
    X : array_like or sparse, shape (n, d)
        The new rows.
    known : array_like or sparse, shape (m, d), or int
        The known rows. A number says that so many of the first rows of `X` are the known ones, and
        only the rest are new, which spares a copy.
    metric : str
        A built-in metric of `pdist`, with its `metric_args`.
    return_distance : bool
        Also give each new row's distance to its nearest.
    workers, max_memory : optional
        As for `linkage`.

    Returns
    -------
    positions : ndarray of int
        Among the known rows, one for each new row.
    distances : ndarray of float
        Only with `return_distance`.

    Raises
    ------
    ValueError
        For a missing value, an undefined distance, or tables whose columns differ.
    MemoryError
        If the search does not fit in `max_memory`.

    Examples
    --------
    >>> nearest([[9], [2], [7]], [[0], [10]], return_distance=True)
    (array([1, 0, 1]), array([1., 2., 3.]))
    >>> nearest([[0], [10], [9], [2], [7]], 2)
    array([1, 0, 1])
    """
    tables = _Tables(X, known, find_metric(metric, metric_args), metric_args)
    search, batch, workers = tables.fit(max_memory, machine_limits.check_workers(workers))
    positions, distances = np.empty(tables.new, np.intp), np.empty(tables.new * return_distance)
    with ThreadPool(workers) as threads:
        for start in range(0, max(tables.new, 1), batch):
            rows = slice(start, start + batch)
            data, spec = tables.prepare(rows)
            try:
                positions[rows] = search.run(spec, tables.known, data.is_extreme, threads)
            except UndefinedDistance as fault:
                raise tables.explain(fault, spec, start) from None
            if return_distance:
                distances[rows] = distances_to(spec, positions[rows], tables.known)
            del data, spec
    return (positions, distances) if return_distance else positions


class _Tables:
    """The known rows and the new ones, which a metric prepares together to code them alike."""

    def __init__(self, X: Any, known: Any, metric: Metric, arguments: dict[str, Any]) -> None:
        self.metric, self.are_apart = metric, not isinstance(known, numbers.Number)
        self.known_rows: Array | None = None  # unless they lead `table`
        if self.are_apart:
            _check_columns(X, known)
            if metric.is_mixed:
                X, known = _stacked(known, X), len(known)
            else:
                self.known_rows, _ = read_observations(known, metric, "known", arguments)
        self.table, self.arguments = read_observations(X, metric, "X", arguments)
        count = self.table.shape[0]
        if self.known_rows is not None:
            self.known, self.new = self.known_rows.shape[0], count
        elif isinstance(known, int | np.integer) and 1 <= known <= count:
            self.known, self.new = int(known), count - int(known)
        else:
            raise ValueError(f"known must be a whole number from 1 to {count}, not {known!r}")

    def fit(self, max_memory: Any, workers: int | None) -> tuple[Search, int, int]:
        """The search, the new rows to take at a time, and the threads, within the budget."""
        parts = [part for part in (self.known_rows, self.table) if part is not None]
        quickest = quickest_search(parts[0], self.metric, self.known, self.new)
        row_bytes = 0.0
        if self.known_rows is not None:
            width = max(stored_numbers(part).size / part.shape[0] for part in parts)
            row_bytes = width * (
                32 if any(map(is_sparse, parts)) else np.result_type(*parts).itemsize
            )

        def needed(search: Search, new: int, threads: int = 1) -> int:
            copy = int(row_bytes * (self.known + new)) + 16 * self.new
            return copy + search.memory(parts[0], self.metric, self.known, new, threads)

        threads, whole = machine_limits.workers_for(workers), max(self.new, 1)
        if max_memory is None:
            held = sum(stored_numbers(part).nbytes for part in parts)
            limit = machine_limits.default_memory(needed(quickest, whole, threads), held)
        else:
            limit = machine_limits.parse_size(max_memory)
        for search, least in ((quickest, _LEAST_BATCH), (Search(), 1)):
            least = whole if self.known_rows is None else min(least, whole)
            if needed(search, least) <= limit:
                while needed(search, least, threads) > limit:
                    threads -= 1
                if needed(search, whole, threads) > limit:
                    whole = largest(whole, lambda new: needed(search, new, threads) <= limit)  # noqa: B023
                return search, whole, threads
        raise machine_limits.too_large(
            f"searching {self.known:,} known rows", needed(Search(), least), limit,
            max_memory is None, "Raise max_memory",
        )  # fmt: skip

    def prepare(self, new: slice) -> tuple[Observations, DistanceSpec]:
        """The known rows, and then these new ones."""
        if self.known_rows is None:
            return self._prepare(self.table, "known and X" if self.are_apart else "X", 0)
        try:
            return self._prepare(_stacked(self.known_rows, self.table[new]), "X", 0)
        except ValueError as error:
            fault = error
        # The same error, with its row counted in the table that holds it.
        self._prepare(self.known_rows, "known", 0)
        self._prepare(_stacked(self.table, self.known_rows), "X", self.new)
        raise fault

    def _prepare(self, table: Array, name: str, first: int) -> tuple[Observations, DistanceSpec]:
        is_known = np.zeros(table.shape[0])
        is_known[first : first + self.known] = 1
        data = Observations(table, name, False, is_known)
        return data, self.metric.prepare(data, **self.arguments)

    def explain(self, fault: UndefinedDistance, spec: DistanceSpec, start: int) -> ValueError:
        if not self.are_apart:
            return explain(fault, spec, self.metric, "X", None)
        rows = np.append(np.arange(self.known), np.arange(start, self.new))
        return explain(fault, spec, self.metric, "known and X", rows)


def _check_columns(X: Any, known: Any) -> None:
    shapes = [getattr(each, "shape", None) or np.array(each, object).shape for each in (X, known)]
    if len(shapes[0]) == len(shapes[1]) == 2 and shapes[0][1] != shapes[1][1]:
        raise ValueError(f"X has {shapes[0][1]} columns, but known has {shapes[1][1]}")
    if is_frame(X) and is_frame(known):
        ours, theirs = (list(getattr(each, "column_names", each.columns)) for each in (X, known))
        if ours != theirs:
            raise ValueError(f"X has the columns {ours}, but known has {theirs}")


def _stacked(first: Any, second: Any) -> Any:
    if is_sparse(first) or is_sparse(second):
        sparse = sys.modules["scipy.sparse"]
        first, second = sparse.csr_array(first), sparse.csr_array(second)
    elif not is_frame(first) or type(first) is not type(second):
        first, second = (
            part if isinstance(part, np.ndarray) else np.array(part, object)
            for part in (first, second)
        )
    if is_sparse(first):
        return sparse.vstack([first, second], format="csr")
    if isinstance(first, np.ndarray):
        return np.concatenate([first, second])
    library = sys.modules[type(first).__module__.partition(".")[0]]
    return getattr(library, "concat_tables" if library.__name__ == "pyarrow" else "concat")(
        [first, second]
    )

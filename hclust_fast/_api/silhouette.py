"""How much nearer each observation is to its own cluster than to the next one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.distances.matrix import Matrix
from .._core.formulas.linkages import Linkage
from .._distances.fill import UndefinedDistance, pair_work
from .._distances.metrics.function import MetricFunction
from .._distances.pooling import pool_to_points
from .._distances.spec import DistanceSpec
from .._inputs.arrays import Array, Floats, as_array
from .._plan.request import Request
from .._routes.distance_source import opened, read_request
from .._runtime.thread_pool import LONGEST_TASK, ThreadPool
from .cells import Cells, grouped, run_starts

_MOST_MEANS = 1 << 21  # held by one task
_WIDEST_STRIP = 1024  # scored observations that meet the others together

# Gives the widths of some observations from their mean distances to each cell.
_Finish = Callable[[Floats, Array], Floats]


def silhouette(
    y: ArrayLike,
    labels: ArrayLike,
    metric: str | MetricFunction | None = None,
    *,
    rows: ArrayLike | None = None,
    workers: int | None = None,
    **metric_args: Any,
) -> Floats:
    """(b - a) / max(a, b) for each observation, from -1 to 1.

    a is its mean distance to the others of its cluster, and b the least mean distance to another
    cluster. `y` and `metric` are as for `linkage`; no matrix is built from observations. An
    observation alone in its cluster gets 0. One labelled -1 is in no cluster, and gets NaN.

    With `rows`, a list of positions, only those observations are scored, each against all the
    others. The result is `silhouette(y, labels)[rows]`, from len(rows) x n distances.

    Parameters
    ----------
    y, metric, **metric_args
        Distances or observations, as for `linkage`.
    labels : array_like, shape (n,)
        All numbers or all text.
    rows : array_like of int, optional
        The positions to score.
    workers : int, optional
        Threads, as for `linkage`.

    Returns
    -------
    ndarray, shape (n,) or that of `rows`

    Raises
    ------
    ValueError
        For a missing label, or fewer than two clusters.

    References
    ----------
    Rousseeuw (1987), Silhouettes: a graphical aid to the interpretation and validation of cluster
    analysis, Journal of Computational and Applied Mathematics 20.

    Examples
    --------
    >>> silhouette([[0], [1], [10], [11]], [0, 0, 1, 1]).round(3)
    array([0.905, 0.895, 0.895, 0.905])
    >>> silhouette([[0], [1], [10], [11]], [0, 0, 1, 1], rows=[3, 1]).round(3)
    array([0.905, 0.895])
    """
    request = read_request(y, metric, workers, metric_args)
    codes = _read_labels(labels, request.n)
    scored = None if rows is None else _read_rows(rows, request.n)
    widths: Floats = silhouettes(request, [codes], scored)[0]
    return widths


def silhouettes(request: Request, labellings: Sequence[Array], rows: Array | None) -> Floats:
    """The widths of `rows` under each labelling, from one pass over their distances.

    Each labelling numbers two or more clusters from 0, and has -1 for no cluster.
    """
    cells = Cells(labellings)
    is_listed = np.logical_or.reduce([labels >= 0 for labels in labellings])
    is_scored = is_listed & (rows is None)
    if rows is not None:
        is_scored[rows] = is_listed[rows]
    order = grouped(np.where(is_listed, cells.of_row, -1))
    scored, others = order[is_scored[order]], order[~is_scored[order]]

    def finish(means: Floats, columns: Array) -> Floats:
        widths = np.empty((len(labellings), len(columns)))
        for place, to_clusters, sizes in cells.by_labelling(means):
            widths[place] = _widths(to_clusters, labellings[place][columns], sizes)
        return widths

    with opened(request) as (source, threads):
        if isinstance(source, DistanceSpec):
            parts = _PointPass(source, cells, np.append(scored, others)).run(
                len(scored), finish, threads
            )
        elif rows is None:
            parts = [finish(_means_from_matrix(source, cells), np.arange(request.n))[:, scored]]
        else:
            task = partial(_widths_from_matrix_rows, source, cells, scored, finish)
            parts = threads.split(task, len(scored), _MOST_MEANS // request.n + 1)
    places = np.full(request.n, -1)
    places[scored] = np.arange(len(scored))
    widths = np.hstack([*parts, np.full((len(labellings), 1), np.nan)])
    return widths[:, places if rows is None else places[rows]]


def _read_rows(rows: ArrayLike, count: int) -> Array:
    array = as_array(rows, "rows")
    if array.ndim != 1 or (
        array.size and not (array.dtype.kind in "iu" and 0 <= array.min() <= array.max() < count)
    ):
        raise ValueError(f"rows must be a list of whole numbers from 0 to {count - 1}")
    return array.astype(np.intp)


def _read_labels(labels: ArrayLike, count: int) -> Array:
    """Codes from 0, and -1 for no cluster."""
    array = as_array(labels, "labels")
    if array.shape != (count,):
        raise ValueError(f"labels must have shape ({count},), not {array.shape}")
    try:
        is_missing, is_listed = (array != array), array != -1
        if is_missing.any():
            raise ValueError(f"the label of row {is_missing.argmax()} is missing")
        codes = np.full(count, -1)
        names, codes[is_listed] = np.unique(array[is_listed], return_inverse=True)
    except TypeError:
        raise TypeError("labels must be all numbers or all text, with none missing") from None
    if len(names) < 2:
        raise ValueError(f"silhouette needs at least 2 clusters, but labels has {len(names)}")
    return codes


def _means_from_matrix(matrix: Matrix, cells: Cells) -> Floats:
    means = np.zeros((len(cells.sizes), matrix.n))
    shares, step = 1 / cells.sizes[cells.of_row], _MOST_MEANS * 8 // matrix.n + 1
    for start in range(0, matrix.n, step):
        matrix.pool_by_group(cells.of_row, shares, means, start, min(start + step, matrix.n))
    return means


def _widths_from_matrix_rows(
    matrix: Matrix, cells: Cells, scored: Array, finish: _Finish, start: int, stop: int, worker: int
) -> Floats:
    size, entries, each = matrix.n, matrix.array.reshape(-1), np.arange(matrix.n)
    offsets = each * size - (0 if matrix.array.ndim == 2 else (each + 1) * (each + 2) // 2)
    shares, means = 1 / cells.sizes[cells.of_row], []
    for i in scored[start:stop]:
        before, after = entries[offsets[:i] + i], entries[offsets[i] + i + 1 : offsets[i] + size]
        row = np.concatenate([before, [0.0], after])
        if not (matrix.is_suspect or row.min() >= 0):
            matrix.check(0, size, worker)  # so that `opened` names the pair
        means.append(np.bincount(cells.of_row, row * shares))
    return finish(np.column_stack(means), scored[start:stop])


@dataclass(slots=True)
class _PointPass:
    """`order` has the scored observations and then the others, each lot cell by cell."""

    spec: DistanceSpec
    cells: Cells
    order: Array

    def run(self, scored: int, finish: _Finish, threads: ThreadPool) -> list[Floats]:
        count, cost = len(self.order), pair_work(self.spec)
        width = _MOST_MEANS // len(self.cells.sizes)
        if scored == count:

            def task(start: int, stop: int, worker: int) -> Floats:
                strip = slice(start, stop)
                means = self._means([self._pool(strip, 0, 0, count, worker)])
                return finish(means, self.order[strip])

            width = min(width, LONGEST_TASK // (count * cost), count // 8)
            return threads.split(task, count, max(width // 32, 1) * 32)

        # Tasks split the others, because copying them all for a few scored rows would dominate.
        width, parts = min(max(width, 32), _WIDEST_STRIP), []
        step = max(min(LONGEST_TASK // (width * cost), count // 8), 32)
        for start in range(0, scored, width):
            strip = slice(start, min(start + width, scored))
            blocks = threads.split(partial(self._pool, strip, 0), scored, step)
            blocks += threads.split(partial(self._pool, strip, scored), count - scored, step)
            parts.append(finish(self._means(blocks), self.order[strip]))
        return parts

    def _pool(
        self, strip: slice, offset: int, start: int, stop: int, worker: int
    ) -> tuple[Array, Floats]:
        """The cells of a run of `order`, and what it adds to their mean distances to the strip."""
        rows, columns = self.order[offset + start : offset + stop], self.order[strip]
        cells, first = self.cells.of_row[rows], strip.start - offset - start
        firsts, shares = run_starts(cells), 1 / self.cells.sizes[cells]
        block = pool_to_points(self.spec, Linkage.AVERAGE, rows, shares, firsts, columns, first)
        if not np.isfinite(block).all():
            place = int(np.isfinite(block).all(axis=0).argmin())
            ones, each, one = np.ones(len(rows)), np.arange(len(rows)), columns[place : place + 1]
            row = pool_to_points(self.spec, Linkage.AVERAGE, rows, ones, each, one, first + place)
            raise UndefinedDistance(columns[place], rows[np.isfinite(row).argmin()])
        return cells[firsts], block

    def _means(self, blocks: list[tuple[Array, Floats]]) -> Floats:
        if len(blocks) == 1 and len(blocks[0][0]) == len(self.cells.sizes):
            return blocks[0][1]
        means = np.zeros((len(self.cells.sizes), blocks[0][1].shape[1]))
        for cells, block in blocks:
            means[cells] += block
        return means


def _widths(means: Floats, codes: Array, sizes: Array) -> Floats:
    """`means` has a row for each cluster, in which an observation counts as 0 from itself."""
    own, others = (codes, np.arange(len(codes))), sizes[codes] - 1
    within = means[own].clip(0) * (sizes[codes] / others.clip(1))
    means[own] = np.inf
    between = means.min(axis=0).clip(0)
    with np.errstate(invalid="ignore", divide="ignore"):
        widths = np.where(within < between, 1 - within / between, between / within - 1)
    widths = np.where((others > 0) & (within != between), widths, 0.0)
    scored: Floats = np.where(codes < 0, np.nan, widths)
    return scored

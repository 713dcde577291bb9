"""Cuts each branch of a tree at its own height, by the dynamic hybrid method."""

import numbers
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core.distances.matrix import Matrix
from .._core.formulas.linkages import Linkage
from .._core.tools.dendrogram import subtree_heights
from .._core.tools.dynamic_cut import Branches, matrix_means
from .._distances.fill import UndefinedDistance, band_of, pair_work
from .._distances.metrics.function import MetricFunction
from .._distances.pooling import pool_to_points
from .._distances.spec import DistanceSpec
from .._inputs.arrays import Array, Floats
from .._inputs.sparse import is_sparse
from .._plan.request import Request
from .._routes.distance_source import check_same_size, opened, workers_that_fit
from .._runtime.progress import Callback, reporting
from .._runtime.thread_pool import LONGEST_TASK, ThreadPool
from .cells import grouped, run_starts
from .cut import check_min_size, read_linkage_matrix

# By deep_split, as a share of the range of heights. The least gap is 3/4 of what this leaves.
_MOST_SCATTER = (0.64, 0.73, 0.82, 0.91, 0.95)
_MOST_MEANS = 1 << 17  # held by one task
_WIDEST_STRIP = 1024
_COST_OF_ENTRY = 32  # cheap terms
_BYTES_PER_ITEM, _BYTES_PER_ITEM_AND_WORKER = 420, 160

type Source = Matrix | DistanceSpec


def cut_dynamic(
    Z: ArrayLike,
    y: ArrayLike,
    metric: str | MetricFunction | None = None,
    min_size: int = 20,
    deep_split: int = 1,
    *,
    height: float | None = None,
    workers: int | None = None,
    max_memory: int | float | str | None = None,
    progress: bool | Callback = False,
    **metric_args: Any,
) -> NDArray[np.intp]:
    """Flat clusters from the shapes of the branches, by the dynamic hybrid method.

    A branch's core is its first m + sqrt(size - m) members to merge, for m = min_size / 2 + 1, and
    its scatter is their mean distance. With h0 the 5th percentile of the heights, a branch is a
    cluster if it has `min_size` members, its scatter is at most h0 + s (height - h0), and it joins
    the next at least 3/4 (1 - s) (height - h0) above its scatter. The other observations then go,
    alone or as the small branch that they form, to the cluster at the least mean distance among
    those of the branch that they joined. No matrix is built from observations.

    Parameters
    ----------
    Z : array_like, shape (n - 1, 4)
        A linkage matrix.
    y, metric, **metric_args
        The distances or observations that gave `Z`, as for `linkage`.
    min_size : int
        The fewest members of a cluster.
    deep_split : int
        From 0 to 4, for s = 0.64, 0.73, 0.82, 0.91 and 0.95. More gives more and smaller clusters.
    height : float, optional
        No merge above it counts. By default 99% of the way from h0 to the top. A tree that was
        stopped at `max_height` needs it, no higher than that.
    workers, max_memory, progress
        As for `linkage`. The result depends on none of them.

    Returns
    -------
    labels : ndarray, shape (n,)
        From 0 in order of first appearance, and -1 for an observation in no cluster.

    Raises
    ------
    ValueError
        If `Z` and `y` differ in size, `y` lists pairs, or an argument is out of range.
    MemoryError
        Before any work, if the job does not fit `max_memory`.

    References
    ----------
    Langfelder, Zhang and Horvath (2008), Defining clusters from a hierarchical cluster tree: the
    Dynamic Tree Cut package for R, Bioinformatics 24.

    Examples
    --------
    >>> from hclust_fast import linkage
    >>> X = [[0], [1], [3], [20], [21], [23], [90]]
    >>> cut_dynamic(linkage(X, "average"), X, min_size=3, deep_split=3)
    array([ 0,  0,  0,  1,  1,  1, -1])
    """
    Z, least = read_linkage_matrix(Z), check_min_size(min_size)
    if not isinstance(deep_split, numbers.Integral) or not 0 <= deep_split < len(_MOST_SCATTER):
        raise ValueError(f"deep_split must be a whole number from 0 to 4, not {deep_split!r}")
    if is_sparse(y) and str(metric).lower() == "precomputed":
        raise ValueError("a dynamic cut needs every distance, but y lists only some pairs")
    request = Request(y, "single", metric, metric_args, workers=workers, max_memory=max_memory)
    check_same_size(Z, request)
    request.workers = workers_that_fit(request, "the dynamic cut", partial(_memory, request))
    if not len(Z):
        return np.full(1, -1)
    tops = subtree_heights(Z)
    low, top = _range_of_heights(tops, height)
    share = _MOST_SCATTER[int(deep_split)]
    limits = low + share * (top - low), 0.75 * (1 - share) * (top - low), low
    with reporting(progress, name="dynamic cut") as tracker, opened(request) as (source, threads):
        threads.progress = tracker
        threads.stage(1)
        if isinstance(source, Matrix):
            threads.split_triangle(source.check, source.n)
        found = Branches(source, min(least, request.n + 1), *limits).find(Z, tops, top)
        labels = _assign(source, threads, top, *found)
    return _by_first_appearance(labels)


def _range_of_heights(tops: Floats, height: float | None) -> tuple[float, float]:
    """The 5th percentile, and the height up to which merges count."""
    rank = max(round(0.05 * len(tops)), 1) - 1
    low, top = float(np.partition(tops, rank)[rank]), float(tops.max())
    if height is None:
        if top == np.inf:
            raise ValueError("Z has an infinite height, as after max_height, so height is needed")
        return low, low + 0.99 * (top - low)
    if isinstance(height, bool) or not isinstance(height, numbers.Real) or not 0 <= height < np.inf:
        raise ValueError(f"height must be a finite number of 0 or more, not {height!r}")
    return low, min(float(height), top)


def _memory(request: Request, workers: int) -> int:
    """An upper bound on the bytes used beyond the input."""
    n = request.n
    total = _BYTES_PER_ITEM * n + request.converting + request.input_memory(n, workers)
    total += workers * (_BYTES_PER_ITEM_AND_WORKER * n + 24 * min(_MOST_MEANS, n * n) + (1 << 17))
    return total + (request.matrix_copy_bytes(n) if request.builtin is None else 0)


def _assign(
    source: Source, threads: ThreadPool, top: float,
    labels: Array, small: Array, starts: Array, stops: Array,
) -> Array:  # fmt: skip
    """The second stage. Each row outside the clusters may join those from `starts` to `stops`."""
    clusters = _Clusters(source, labels)
    loose = np.flatnonzero((labels < 0) & (starts < stops))
    # The members of a small branch go together, and any other row goes alone.
    parties = np.where(small < 0, np.arange(len(labels)), small)[loose]
    ranges = (starts * len(labels) + stops)[loose]
    order = np.lexsort((parties, ranges))
    loose, firsts = loose[order], run_starts(parties[order])
    bounds = np.append(firsts, len(loose))

    def strips() -> Iterator[tuple[int, int]]:
        """Runs of parties that choose among the same clusters."""
        for first, last in pairwise([*run_starts(ranges[order][firsts]).tolist(), len(firsts)]):
            row = loose[firsts[first]]
            width = clusters.strip_width(starts[row], stops[row])
            steps = run_starts((firsts[first:last] - firsts[first]) // width) + first
            yield from pairwise([*steps.tolist(), last])

    tasks, joined = list(strips()), labels.copy()
    nearest, distances = np.empty(len(firsts), np.intp), np.empty(len(firsts))

    def choose(index: int, worker: int) -> None:
        first, last = tasks[index]
        if worker == 0:
            threads.report(index / len(tasks))
        rows, sizes = loose[bounds[first] : bounds[last]], np.diff(bounds[first : last + 1])
        means = clusters.means(starts[rows[0]], stops[rows[0]], rows)
        means = np.add.reduceat(means, firsts[first:last] - firsts[first], axis=1) / sizes
        nearest[first:last] = starts[rows[0]] + means.argmin(axis=0)
        distances[first:last] = means.min(axis=0)

    threads.map(choose, len(tasks))
    reach = np.full(len(clusters.sizes), top)
    for label in np.unique(nearest[distances >= top]).tolist():
        reach[label] = max(top, clusters.radius(label, threads))
    joined[loose] = np.repeat(np.where(distances < reach[nearest], nearest, -1), np.diff(bounds))
    return joined


class _Clusters:
    """Those of the first stage, whose mean distances to other rows are wanted."""

    def __init__(self, source: Source, labels: Array) -> None:
        self.source, self.members = source, grouped(labels)
        self.labels, self.sizes = labels[self.members], np.bincount(labels + 1)[1:]
        self.bounds = np.append(0, self.sizes.cumsum())
        self.cost = pair_work(source) if isinstance(source, DistanceSpec) else _COST_OF_ENTRY

    def strip_width(self, start: int, stop: int) -> int:
        """How many rows one task compares with these clusters."""
        work = int(self.bounds[stop] - self.bounds[start]) * self.cost
        return max(min(LONGEST_TASK // work, _MOST_MEANS // (stop - start), _WIDEST_STRIP), 32)

    def means(self, start: int, stop: int, columns: Array) -> Floats:
        some = slice(self.bounds[start], self.bounds[stop])
        rows, labels = self.members[some], self.labels[some]
        shares, source = 1 / self.sizes[labels], self.source
        if isinstance(source, Matrix):
            return matrix_means(source, rows, labels - start, shares, columns)
        firsts = self.bounds[start:stop] - some.start
        means = pool_to_points(source, Linkage.AVERAGE, rows, shares, firsts, columns)
        for column in columns[~np.isfinite(means).all(axis=0)][:1]:
            both = np.append(column, rows)
            if fault := band_of(source.take(both), 0, 1)[1]:
                raise UndefinedDistance(*both[list(fault)])
        return means

    def radius(self, label: int, threads: ThreadPool) -> float:
        """The greatest mean distance from a member to the others."""
        rows = self.members[self.bounds[label] : self.bounds[label + 1]]
        greatest = threads.split(
            lambda start, stop, _: self.means(label, label + 1, rows[start:stop]).max(),
            len(rows),
            self.strip_width(label, label + 1),
        )
        return float(max(greatest)) * len(rows) / (len(rows) - 1)


def _by_first_appearance(labels: Array) -> NDArray[np.intp]:
    firsts = np.unique(labels[labels >= 0], return_index=True)[1]
    names: NDArray[np.intp] = np.append(np.argsort(np.argsort(firsts)), -1)
    return names[labels]

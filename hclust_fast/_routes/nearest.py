"""Three searches for the nearest known point: in a k-d tree, through the filter, and in full."""

from typing import NamedTuple

import numpy as np

from .._core.stores.kdtree.build_order import tree_order
from .._core.stores.tiles.neighbour_lists import NeighbourLists
from .._core.tools.nearest import FullSearch, TreeSearch
from .._distances.fill import UndefinedDistance, pair_work
from .._distances.memory import copies_memory, is_thin_product, kernel_memory
from .._distances.metrics.registry import Metric
from .._distances.spec import DistanceSpec
from .._inputs.arrays import Array
from .._plan import costs
from .._runtime.thread_pool import LONGEST_TASK, ThreadPool
from .tiles.passes import EXACT, Passes, Scan, pass_bytes, shuffle
from .tiles.projection import Projection
from .tiles.scans import points_bytes, points_function

_TREE_FROM = 200  # new rows
_TREE_UP_TO = 10  # columns
_FILTER_FROM = 400  # rows on either side, which repay their rounding
_BLOCK, _STRIP = 2048, 4096  # new and known points in a tile
_PROJECTION = Projection(least_rows=30_000)


class Search(NamedTuple):
    """Which of the searches that need memory for every point may be used. Neither is in full."""

    by_tree: bool = False
    by_filter: bool = False

    def memory(self, X: Array, metric: Metric, known: int, new: int, workers: int) -> int:
        n, features = known + new, int(X.shape[1])
        total = 96 * n + copies_memory(X, metric, n) + (1 << 20)
        total += workers * (kernel_memory(X, metric, n) + 48 * n)
        if self.by_tree:
            total += n * (100 + 40 * (features + 1))
        if self.by_filter:
            total += points_bytes(n, features, _STRIP, _PROJECTION, workers)
            total += 100 * n + pass_bytes(n, _BLOCK, 1, 0, workers)
        return total

    def run(self, spec: DistanceSpec, known: int, is_extreme: bool, threads: ThreadPool) -> Array:
        """For each of the spec's points after the first `known`, the nearest of those."""
        count = len(spec.points)
        new = count - known
        if self.by_tree and not is_extreme:
            points = np.roll(spec.points.dense(), new, axis=0)
            search = TreeSearch(points, tree_order(points, threads), new, spec.term, threads)
            threads.split(search.search, count, 512)
            return np.asarray(search.nearest - new)
        if self.by_filter and spec.has_plain_squares:
            return _by_filter(spec, known, threads)
        step = max(min(LONGEST_TASK // (known * pair_work(spec)), new // 4) // 32, 1) * 32
        found = threads.split(lambda start, stop, _: _in_full(spec, known, start, stop), new, step)
        return np.concatenate([np.empty(0, np.intp), *found])


def quickest_search(X: Array, metric: Metric, known: int, new: int) -> Search:
    if metric.is_norm and X.shape[1] <= _TREE_UP_TO:
        return Search(by_tree=new >= _TREE_FROM and known >= costs.KDTREE_FROM)
    is_product = metric.is_product and not is_thin_product(X, metric)
    return Search(by_filter=is_product and min(known, new) >= _FILTER_FROM)


def _by_filter(spec: DistanceSpec, known: int, threads: ThreadPool) -> Array:
    """Each new point's radius is its least distance so far, so the first of equals wins."""
    count = len(spec.points)
    scan, cost = points_function(spec, threads, _PROJECTION, shuffle(count), 1, np.inf)
    passes = Passes(Scan(scan, cost, _BLOCK, _BLOCK), NeighbourLists(count, 1), threads, EXACT)
    new = np.arange(known, count)
    least, found = np.full(len(new), np.inf), np.zeros(len(new), np.intp)
    for start in range(0, known, _STRIP):
        squares, points = passes.nearest_in(
            np.arange(start, min(start + _STRIP, known)), new, least
        )
        is_nearer = squares < least
        least[is_nearer], found[is_nearer] = squares[is_nearer], points[is_nearer]
    return found


def _in_full(spec: DistanceSpec, known: int, start: int, stop: int) -> Array:
    rows = np.append(np.arange(known), np.arange(known + start, known + stop))
    found, fault = FullSearch(spec.take(rows)).nearest(known)
    if fault:
        raise UndefinedDistance(*rows[list(fault)])
    return found

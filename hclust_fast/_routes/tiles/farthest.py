"""Finishes complete linkage on a matrix of bounds, so that few pairs are computed in float64."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..._core.distances.pairwise import Distances
from ..._core.formulas.linkages import Linkage
from ..._core.stores.partition import Partition
from ..._core.stores.tiles.farthest_list_store import HELD_ROWS, FarthestListStore
from ..._core.stores.tiles.farthest_pairs import block_bytes, bound_block
from ..._core.stores.tiles.neighbour_lists import NeighbourLists, capacity_for
from ..._distances.spec import DistanceSpec
from ..._inputs.arrays import Array, Floats
from ..._plan.run import Run
from ..._runtime.portable import PortableFunction
from ..._runtime.thread_pool import ALONE, LONGEST_TASK, ThreadPool
from ..pooled_finish import Block, Corners, PooledFinish
from .merging import ListMerging, Renewal
from .scans import scan_of_points

_MOST_COLUMNS = 1 << 14  # beyond that, the allowance for rounding leaves too many pairs open
_BYTES_PER_POINT = 260
_BYTES_PER_CLUSTER = 400
_STRIPE = 256  # rows of the matrix


@dataclass(frozen=True, slots=True)
class FarthestFinish:
    """One pass in int16 or float32 bounds the distance of every two clusters from both sides."""

    least_columns: int = 64
    least_clusters: int = 1500  # fewer are so large that most pairs would be computed anyway
    least_terms: int = 2000  # in the pairs of two average clusters, to repay the lists
    neighbours: int = 48
    most_share: float = 1 / 8  # of all pairs. Beyond it, computing them all in tiles is quicker.

    def suits(self, features: int) -> bool:
        return self.least_columns <= features <= _MOST_COLUMNS

    def memory(self, n: int, features: int, finish: PooledFinish, workers: int) -> int:
        """The bytes beyond those of the pooled finish, whose matrix is as large."""
        each = block_bytes(features) + 8 * (HELD_ROWS + 8) * features + 64 * finish.clusters
        lists = finish.clusters * (_BYTES_PER_CLUSTER + 16 * capacity_for(self.neighbours))
        return n * (_BYTES_PER_POINT + 4 * features + 64) + lists + workers * each

    def run(
        self, run: Run, spec: DistanceSpec, order: Array, starts: Array, sizes: Floats,
        finish: PooledFinish, widest: float,
    ) -> Partition | None:  # fmt: skip
        """The clusters that are left when the bounds no longer serve; None if it did not run."""
        n, features, threads = len(sizes), spec.points.features, run.threads
        most_pairs = LONGEST_TASK // 2 // features
        are_small = n >= self.least_clusters and np.diff(starts).max() ** 2 <= most_pairs
        pays = (len(order) / n) ** 2 * features >= self.least_terms
        if not (are_small and pays and spec.has_plain_squares):
            return None
        run.steps.append(self)
        threads.stage(0.8)
        build = partial(_BlockBounds, order, starts)
        function = PortableFunction(bounding := build(spec, threads), spec, build)
        matrix, groups = np.empty((n, n), np.float32), bounding.groups
        threads.split(lambda start, stop, _: matrix[start:stop].fill(0), n, _STRIPE)
        for row, column, block in finish.blocks(threads, function, starts, features // 7 + 3):
            part = matrix[groups[row] :, groups[column] :][: block.shape[0], : block.shape[1]]
            np.maximum(part, block, out=part)
        threads.split(partial(_mirror, matrix), n, _STRIPE)
        threads.stage(0.9)
        lists, partition = NeighbourLists(n, self.neighbours), Partition(sizes, Linkage.COMPLETE)
        lists.widest = widest
        store = FarthestListStore(
            Distances(bounding.ordered), bounding.bounds, matrix, starts, partition, lists,
            most_pairs, int(self.most_share * len(order) ** 2 / 2), threads.workers,
        )  # fmt: skip
        ListMerging(run, Renewal(), np.arange(n)).on_farthest(store)
        return partition


class _BlockBounds:
    def __init__(
        self, order: Array, starts: Array, spec: DistanceSpec, threads: ThreadPool = ALONE
    ) -> None:
        self.ordered = spec.take(order)
        build = scan_of_points(len(order), keeps_rows=True)
        self.bounds = build(self.ordered, threads, may_clamp=False).bounds  # for upper bounds too
        self.bounds.shorten(threads)
        self.groups = np.repeat(np.arange(len(starts) - 1), np.diff(starts))

    def __call__(self, corners: Corners) -> Block:
        return corners[0], corners[2], bound_block(self.bounds, self.groups, *corners)


def _mirror(matrix: Array, start: int, stop: int, worker: int) -> None:
    """Copy the upper triangle into these rows of the lower one, a cached square at a time."""
    for first in range(0, start, _STRIPE):
        columns = slice(first, first + _STRIPE)
        matrix[start:stop, columns] = matrix[columns, start:stop].T
    square = matrix[start:stop, start:stop]
    square[:] = np.maximum(square, square.T)

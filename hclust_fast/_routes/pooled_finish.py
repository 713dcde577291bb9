"""Finishes a route without a matrix on the matrix of the clusters that are left."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from .._core.algorithms.merge_log import MergeLog
from .._core.distances.group_distances import GroupDistances
from .._core.distances.matrix import Matrix
from .._distances.fill import pair_work
from .._distances.spec import DistanceSpec
from .._inputs.arrays import Array, Floats
from .._inputs.methods import Method
from .._plan import costs
from .._plan.memory import POOLED_BLOCKS_PER_WORKER, pooled_block
from .._plan.strategy import Route
from .._runtime.portable import PortableFunction
from .._runtime.thread_pool import ThreadPool
from .matrix import merge_all

Corners = tuple[int, int, int, int]  # a block's first row, its end, its first column and their end


def finish_on_matrix(
    spec: DistanceSpec,
    order: Array | None,
    shares: Floats,
    starts: Array,
    sizes: Floats,
    method: Method,
    route: Route,
    merges: MergeLog,
    threads: ThreadPool,
) -> None:
    """In this order the points lie cluster by cluster. One pass over them fills the matrix."""
    count = len(sizes)
    matrix = Matrix(np.empty(count * (count - 1) // 2), count, True)
    threads.stage(0.98)
    _pool_all_pairs(spec, partial(_BlockPooling, order, method, shares, starts), matrix, threads)
    threads.stage(0.99)
    # What the plan allowed for, and whatever a smaller matrix leaves over.
    spare = count**2 // 3 + 4 * (route.largest_matrix**2 - count**2)
    is_clean = merge_all(
        matrix, method, Route(route.loop, True, threads.workers, spare), sizes, merges, threads
    )
    assert is_clean


class _BlockPooling:
    def __init__(
        self, order: Array | None, method: Method, shares: Floats, starts: Array, spec: DistanceSpec
    ) -> None:
        ordered = spec if order is None else spec.take(order)
        self.pooling, self.starts = GroupDistances(ordered, method.formula, shares, starts), starts

    def __call__(self, corners: Corners) -> tuple[int, int, Floats]:
        return corners[0], corners[2], self.pooling.pool_block(*corners)


def _pool_all_pairs(
    spec: DistanceSpec, build: partial[_BlockPooling], matrix: Matrix, threads: ThreadPool
) -> None:
    """Blocks are added in order, wherever they are computed."""
    run, count = build(spec), len(spec.points)
    threads.split_triangle(partial(run.pooling.clear, matrix), matrix.n)
    side = math.isqrt(costs.POOLED_WORK // pair_work(spec))
    most_rows, most_columns = pooled_block(spec.points.features)
    aspect = math.isqrt(most_columns // most_rows) or 1
    rows = _cuts(run.starts, side // aspect, most_rows)
    columns = _cuts(run.starts, side * aspect, most_columns)
    tasks = len(rows) * len(columns) // 2
    for blocks in threads.stream(
        PortableFunction(run, spec, build),
        _blocks(rows, columns, run.starts),
        tasks,
        count * count // 2 * pair_work(spec) // tasks,
        POOLED_BLOCKS_PER_WORKER * threads.workers,
    ):
        for row, column, block in blocks:
            run.pooling.add_block(matrix, row, column, block)
        del blocks
        threads.report(1 - (1 - row / count) ** 2)


def _blocks(rows: list[int], columns: list[int], starts: Array) -> Iterator[Corners]:
    for row, row_stop in pairwise(rows):
        group_stop = int(starts[np.searchsorted(starts, row, side="right")])
        for column, stop in pairwise(columns):
            if stop > group_stop:
                yield row, row_stop, max(column, group_stop), stop


def _cuts(starts: Array, most_points: int, most_groups: int) -> list[int]:
    """Runs that are as long as both limits allow."""
    cuts, total = [0], int(starts[-1])
    while cuts[-1] < total:
        group = int(np.searchsorted(starts, cuts[-1], side="right")) - 1
        by_groups = int(starts[min(group + most_groups, len(starts) - 1)])
        cuts.append(min(cuts[-1] + max(most_points, 4), by_groups))
    return cuts

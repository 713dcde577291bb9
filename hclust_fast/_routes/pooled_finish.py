"""Finishes a strategy without a matrix on the matrix of the clusters that are left."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, pairwise
from typing import Self

import numpy as np

from .._core.distances.group_distances import GroupDistances
from .._core.distances.matrix import Matrix
from .._core.stores.matrix.row_cache import least_cache
from .._distances.fill import pair_work
from .._distances.spec import DistanceSpec
from .._inputs.arrays import Array, Floats
from .._inputs.sparse import stored_numbers
from .._plan.choice import largest
from .._plan.request import Request
from .._plan.run import Run
from .._runtime.portable import PortableFunction
from .._runtime.thread_pool import ThreadPool
from .matrix import FullMatrix

Corners = tuple[int, int, int, int]  # a block's first row, its end, its first column and their end
Block = tuple[int, int, Array]  # its first row, its first column, and a value for each two groups

BYTES_PER_POINT = 320  # for its merge, its row of the result, and what a spec knows of it
_BLOCKS_PER_WORKER = 16
_ENTRIES_PER_TASK = 1 << 18
_MATRIX = FullMatrix()


def worker_memory(request: Request) -> int:
    """The bytes of a Dask worker before any pass. It holds the observations twice."""
    observations = max(stored_numbers(request.data).nbytes, request.input_memory(request.n, 0))
    return int(2 * observations + BYTES_PER_POINT * request.n)


@dataclass(frozen=True, slots=True)
class PooledFinish:
    """One pass over the pairs of points pools the distances of the clusters into a matrix."""

    clusters: int = 0  # the most that it may be given, once it is fitted
    most_clusters: int = 40_000
    block: tuple[int, int] = (64, 1024)  # clusters along each side, in few columns
    block_work: int = 1 << 29  # cheap terms

    def memory(self, request: Request, workers: int) -> int:
        if not (n := self.clusters):
            return 0
        blocks = 8 * min(workers * _BLOCKS_PER_WORKER * math.prod(self.block), 2 * n * n)
        cache = max(n * n // 3, least_cache(n, True))
        return 4 * n * n + blocks + cache + _MATRIX.bookkeeping(request, n, workers)

    def fit(self, request: Request, room: int) -> Self:
        most = min(request.n, self.most_clusters)
        fits = largest(most, lambda n: replace(self, clusters=n).memory(request, 1) <= room)
        return replace(self, clusters=fits)

    def run(
        self, run: Run, spec: DistanceSpec, order: Array | None, shares: Floats, starts: Array,
        sizes: Floats,
    ) -> None:  # fmt: skip
        """In this order the points lie cluster by cluster."""
        n, threads = len(sizes), run.threads
        run.steps.append(self)
        matrix = Matrix(np.empty(n * (n - 1) // 2), n, True)
        threads.stage(0.98)
        build = partial(_BlockPooling, order, run.request.method.formula, shares, starts)
        pooling = build(spec)
        threads.split_triangle(partial(pooling.distances.clear, matrix), n)
        function = PortableFunction(pooling, spec, build)
        for blocks in self.waves(threads, function, starts, pair_work(spec)):
            pooling.add(matrix, blocks, threads)
            del blocks
        del pooling, function
        threads.stage(0.99)
        # What the plan allowed for, and whatever a smaller matrix leaves over.
        is_clean = _MATRIX.merge_all(
            run, matrix, sizes, n * n // 3 + 4 * (self.clusters**2 - n * n)
        )
        assert is_clean

    def blocks(
        self, threads: ThreadPool, function: PortableFunction[Corners, Block], starts: Array,
        work: int,
    ) -> Iterator[Block]:  # fmt: skip
        return chain.from_iterable(self.waves(threads, function, starts, work))

    def waves(
        self, threads: ThreadPool, function: PortableFunction[Corners, Block], starts: Array,
        work: int,
    ) -> Iterator[list[Block]]:  # fmt: skip
        """The blocks of all pairs of points in different clusters, in order, some at a time.

        A pair costs `work` cheap terms.
        """
        # More rows repay the transposing of costlier columns.
        taller, points = min(function.spec.points.features // 16 + 1, 4), len(function.spec.points)
        most_rows, most_columns = self.block[0] * taller, self.block[1] // taller
        side, aspect = (
            math.isqrt(self.block_work // work),
            math.isqrt(most_columns // most_rows) or 1,
        )
        rows = _cuts(starts, side // aspect, most_rows)
        columns = _cuts(starts, side * aspect, most_columns)
        tasks, count = _blocks(rows, columns, starts), len(rows) * len(columns) // 2
        cost, most = points * points // 2 * work // count, _BLOCKS_PER_WORKER * threads.workers
        for blocks in threads.stream(function, tasks, count, cost, most):
            yield blocks
            threads.report(1 - (1 - blocks[-1][0] / points) ** 2)
            del blocks


class _BlockPooling:
    def __init__(
        self, order: Array | None, formula: int, shares: Floats, starts: Array, spec: DistanceSpec
    ) -> None:
        ordered = spec if order is None else spec.take(order)
        self.distances = GroupDistances(ordered, formula, shares, starts)

    def __call__(self, corners: Corners) -> Block:
        return corners[0], corners[2], self.distances.pool_block(*corners)

    def add(self, matrix: Matrix, blocks: list[Block], threads: ThreadPool) -> None:
        """Each row is one task's, so the sums do not depend on how many there are."""
        shares = sum(block.size for *_, block in blocks) // _ENTRIES_PER_TASK + 1
        threads.map(lambda i, _: self.distances.add_blocks(matrix, blocks, i, shares), shares)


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

"""Finishes a strategy without a matrix on the matrix of the clusters that are left."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Self

import numpy as np

from .._core.distances.group_distances import GroupDistances
from .._core.distances.matrix import Matrix
from .._core.formulas.linkages import Pooling
from .._core.stores.matrix.row_cache import least_cache
from .._core.stores.tiles.bounds import MOST_INTEGERS, has_integer_products
from .._core.stores.tiles.farthest_pairs import FarthestPairs, block_bytes
from .._distances.fill import pair_work
from .._distances.memory import is_thin_product
from .._distances.metrics.magnitudes import filter_frame
from .._distances.spec import DistanceSpec
from .._inputs.arrays import Array, Floats
from .._inputs.sparse import stored_numbers
from .._plan.choice import largest
from .._plan.request import Request
from .._plan.run import Run
from .._runtime.portable import PortableFunction
from .matrix import FullMatrix

Corners = tuple[int, int, int, int]  # a block's first row, its end, its first column and their end

BYTES_PER_POINT = 320  # for its merge, its row of the result, and what a spec knows of it
_BLOCKS_PER_WORKER = 16
_BOUNDED_GAIN = 4  # over computing every pair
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
    bounds_from: int = 64  # columns, for complete linkage to look for each farthest pair by bounds

    def memory(self, request: Request, workers: int) -> int:
        if not (n := self.clusters):
            return 0
        blocks = 8 * min(workers * _BLOCKS_PER_WORKER * math.prod(self.block), 2 * n * n)
        cache = max(n * n // 3, least_cache(n, True))
        if request.method.pooling is Pooling.MAXIMUM and request.metric is not None:
            features = request.data.shape[1]
            rows = min(math.isqrt(_BOUNDED_GAIN * self.block_work // features) + 4, request.n)
            blocks += workers * block_bytes(rows, features) * self._may_bound(request)
        return 4 * n * n + blocks + cache + _MATRIX.bookkeeping(request, n, workers)

    def _may_bound(self, request: Request) -> bool:
        metric = request.builtin
        if metric is None or not metric.is_product or is_thin_product(request.data, metric):
            return False
        return bool(self.bounds_from <= request.data.shape[1] <= MOST_INTEGERS)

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
        method = run.request.method
        is_bounded = method.pooling is Pooling.MAXIMUM and self._may_bound(run.request)
        frame = filter_frame(spec) if is_bounded and spec.has_plain_squares else None
        build = partial(_BlockPooling, order, method.formula, shares, starts, frame)
        self._pool_all_pairs(run, PortableFunction(build(spec), spec, build), matrix)
        threads.stage(0.99)
        # What the plan allowed for, and whatever a smaller matrix leaves over.
        is_clean = _MATRIX.merge_all(
            run, matrix, sizes, n * n // 3 + 4 * (self.clusters**2 - n * n)
        )
        assert is_clean

    def _pool_all_pairs(
        self, run: Run, function: PortableFunction[Corners, tuple[int, int, Floats]], matrix: Matrix
    ) -> None:
        """Blocks are added in order, wherever they are computed."""
        pooling, threads, work = function.run, run.threads, pair_work(function.spec)
        assert isinstance(pooling, _BlockPooling)
        if isinstance(pooling.distances, FarthestPairs):
            work //= _BOUNDED_GAIN
        threads.split_triangle(partial(pooling.distances.clear, matrix), matrix.n)
        # More rows repay the transposing of costlier columns.
        taller, points = min(function.spec.points.features // 16 + 1, 4), len(function.spec.points)
        most_rows, most_columns = self.block[0] * taller, self.block[1] // taller
        side, aspect = (
            math.isqrt(self.block_work // work),
            math.isqrt(most_columns // most_rows) or 1,
        )
        rows = _cuts(pooling.starts, side // aspect, most_rows)
        columns = _cuts(pooling.starts, side * aspect, most_columns)
        tasks, count = _blocks(rows, columns, pooling.starts), len(rows) * len(columns) // 2
        cost, most = points * points // 2 * work // count, _BLOCKS_PER_WORKER * threads.workers
        for blocks in threads.stream(function, tasks, count, cost, most):
            for row, column, block in blocks:
                pooling.distances.add_block(matrix, row, column, block)
            del blocks
            threads.report(1 - (1 - row / points) ** 2)


class _BlockPooling:
    def __init__(
        self, order: Array | None, formula: int, shares: Floats, starts: Array,
        frame: tuple[Floats, float] | None, spec: DistanceSpec,
    ) -> None:  # fmt: skip
        """With the filter's frame, the pooling is a maximum that bounds may serve."""
        ordered = spec if order is None else spec.take(order)
        self.starts = starts
        self.distances = (
            FarthestPairs(ordered, shares, starts, *frame)
            if frame and has_integer_products()
            else GroupDistances(ordered, formula, shares, starts)
        )

    def __call__(self, corners: Corners) -> tuple[int, int, Floats]:
        return corners[0], corners[2], self.distances.pool_block(*corners)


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

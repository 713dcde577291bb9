"""Merges on the matrix of all distances, which two streaming passes first shrink if it is large."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._core.algorithms import nn_chain, priority_queue
from .._core.algorithms.mutual_rounds import Rounds
from .._core.algorithms.store import Store
from .._core.base.spin_pool import SpinPool
from .._core.distances.matrix import Matrix
from .._core.spanning import boruvka, prim
from .._core.stores.matrix.close_pair_store import ClosePairStore
from .._core.stores.matrix.close_pairs import MOST_PAIRS_PER_ITEM, ClosePairs
from .._core.stores.matrix.contraction import Contraction, Groups
from .._core.stores.matrix.row_cache import least_cache
from .._core.stores.matrix.row_store import RowStore
from .._core.stores.matrix.square_store import SquareStore, square_bytes
from .._distances import checks
from .._distances.fill import fill_distances
from .._distances.metrics.function import call_for_each_pair
from .._inputs.arrays import Array, Floats
from .._plan import costs
from .._plan.request import Request
from .._plan.run import UNSCALED, Run, Units
from .._plan.strategy import Strategy
from .distance_source import read_matrix

QUERIES_ON_LISTS = 16  # that rounds may spend on each merge
_MOST_SPINNING = 6  # threads
_MOST_CACHED_ROWS = 768  # beside a matrix that may be overwritten
_BYTES_PER_ITEM, _BYTES_PER_ITEM_AND_WORKER = 1024, 80
_BYTES_PER_CLOSE_PAIR = 64  # as found, with room to grow, and then on two lists


@dataclass(frozen=True, slots=True)
class FullMatrix(Strategy):
    """The Lance-Williams recurrence, which serves every linkage that distances define."""

    extra_bytes: int | None = None  # for a smaller matrix and cached rows; None for a square copy
    square_up_to: int = 1024  # clusters. A square copy this small stays in cache.
    shrink_from: int | None = None  # None leaves these two to the algorithm
    neighbours: int | None = None
    shrink_to: float = 0.8  # a rewrite that keeps a larger share of the clusters does not pay
    least_extra_bytes: int = 2 << 20
    block_bits: int = 10  # cached rows are swept in blocks of 2**this columns; at least 3
    spin_from: int = 2500  # columns, which are three blocks

    def applies(self, request: Request) -> bool:
        is_graph = request.links is not None or request.pairs is not None
        return not (is_graph or request.method.has_median_centres)

    def memory(self, request: Request, n: int, workers: int) -> int:
        extra = square_bytes(n) if self.extra_bytes is None else self.extra_bytes
        held = request.input_memory(n, workers) + request.matrix_copy_bytes(n)
        return held + self.bookkeeping(request, n, workers) + max(extra, _least_cache(request, n))

    def bookkeeping(self, request: Request, n: int, workers: int) -> int:
        """The bytes for what the stores know of n clusters, beside their distances."""
        total = n * (_BYTES_PER_ITEM + workers * _BYTES_PER_ITEM_AND_WORKER) + (1 << 20)
        if request.algorithm is costs.QUEUE:
            total += n * n * 64 >> self.block_bits  # every row's tournament of minima
        if self._shrinks(request, n):
            total += n * min(MOST_PAIRS_PER_ITEM, n) * _BYTES_PER_CLOSE_PAIR
        return total

    def leanest(self, request: Request) -> Self:
        return replace(self, extra_bytes=0)

    def fit(self, request: Request, limit: int, fallbacks: Sequence[Strategy]) -> Self | None:
        n, least = request.n, _least_cache(request, request.n)
        slack = limit - self.memory(request, n, 1) + max(square_bytes(n) - least, 0)
        if request.may_overwrite:
            held = request.matrix_copy_bytes(n) or n * (n - 1) // 2 * request.data.itemsize
            wanted = min(held * 2 // 25, _MOST_CACHED_ROWS * n * 8)
        else:  # enough for a cleaned copy
            wanted = n * (n - 1) // 2 * request.copy_dtype(n)().itemsize + 256 * 8 * n
        floor = square_bytes(n) if n <= self.square_up_to else self.least_extra_bytes
        extra = min(max(least, wanted, floor), least + int(costs.SHARE_OF_SLACK * slack))
        return replace(self, extra_bytes=extra) if slack >= 0 else None

    def cost(self, request: Request, n: int, dims: int) -> float:
        return n / 2 * (costs.pair_cost(dims, True) + request.algorithm.matrix_per_pair)

    def describe(self, request: Request) -> str:
        steps = [] if request.metric is None else ["distance matrix"]
        if self._shrinks(request, request.n):
            steps.append(f"{request.algorithm.name_in_rounds} on close pairs")
        return ", then ".join([*steps, f"{request.algorithm.name} on the matrix"])

    def _shrinks(self, request: Request, n: int) -> bool:
        if request.keeps_ties or not request.method.pooling:
            return False
        return n >= (self.shrink_from or request.algorithm.shrink_from)

    def spinning_threads(self, workers: int, columns: int) -> int:
        return min(workers, _MOST_SPINNING) if columns >= self.spin_from else 1

    def spin_pool(self, run: Run, columns: int) -> SpinPool:
        return SpinPool(self.spinning_threads(run.threads.workers, columns))

    def run(self, run: Run, fallback: Strategy | None) -> Units:
        """Unusual distances are named, or cleaned up for a second attempt."""
        request, merges_before = run.request, run.merges.count
        matrix = read_matrix(request, run.threads) if request.metric is None else _filled(run)
        extra = square_bytes(matrix.n) if self.extra_bytes is None else self.extra_bytes
        run.threads.stage(0.99)
        run.stop_at(UNSCALED)
        if self._attempt(run, matrix, extra):
            return UNSCALED
        noise = checks.noise_level(request.data if request.metric is None else matrix.array)
        exponent, n = checks.diagnose(matrix, request.method, noise), matrix.n
        # Heights that were scaled down may overflow at the end, which must leave the input whole.
        if matrix.is_scratch and (exponent >= 0 or matrix.array is not request.data):
            out = matrix.array.reshape(-1)[: n * (n - 1) // 2]
        else:
            copy = n * (n - 1) // 2 * request.copy_dtype(n)().itemsize
            held = request.input_memory(n, 1) + self.bookkeeping(request, n, run.threads.workers)
            request.check_fits(
                "a cleaned copy of y, whose entries are below zero by rounding or of extreme size,",
                held + copy + least_cache(n, True), "Raise it, or pass preserve_input=False",
            )  # fmt: skip
            out, extra = np.empty(n * (n - 1) // 2, request.copy_dtype(n)), max(extra - copy, 0)
        checks.clean(matrix, request.method, exponent, out)
        run.merges.count = merges_before
        run.stop_at(Units(exponent))
        is_clean = self._attempt(run, Matrix(out, n, True), extra)
        assert is_clean
        return Units(exponent)

    def _attempt(self, run: Run, matrix: Matrix, extra: int) -> bool:
        method = run.request.method
        matrix.expect(*method.safe_range.of(matrix.array.itemsize == 4))
        if method.size_power and run.sizes is not None:
            if not _is_clean(run, matrix):
                return False
            weigh = functools.partial(matrix.weigh, method.formula, run.sizes)
            run.threads.split_triangle(weigh, matrix.n)
            matrix.expect(0, math.inf, True)
        return self.merge_all(run, matrix, run.sizes, extra)

    def merge_all(self, run: Run, matrix: Matrix, sizes: Floats | None, extra: int) -> bool:
        """False, before anything is written to the matrix, if the first pass finds a bad entry."""
        request, merges, threads = run.request, run.merges, run.threads
        method, algorithm, close = request.method, request.algorithm, None
        if self._shrinks(request, matrix.n):
            sizes = np.ones(matrix.n) if sizes is None else sizes
            while self._shrinks(request, matrix.n):
                wanted = self.neighbours or algorithm.close_neighbours
                close = ClosePairs(matrix, wanted, algorithm is costs.QUEUE, threads)
                if matrix.is_suspect:
                    return False
                if close.overflowed:
                    break
                merges_before, groups = merges.count, _merge_close_pairs(run, close, sizes)
                if (left := merges.observations - merges.count) == 1 or merges.is_stopped:
                    return True
                if left > self.shrink_to * matrix.n or (room := _room(left, matrix, extra)) is None:
                    merges.count = merges_before
                    break
                close = None
                extra -= 0 if matrix.is_scratch else room.nbytes
                contraction = Contraction(matrix, groups, method.formula, sizes)
                matrix, sizes = Matrix(room, left, True), contraction.sizes
                contraction.write(matrix, threads)
                merges.renumber(contraction.leaders)
                threads.report(merges.count / merges.observations)
                del contraction, groups
        elif algorithm is not costs.SPANNING and not _is_clean(run, matrix):
            return False

        if algorithm is costs.SPANNING:
            prim.run(matrix, merges)  # which checks the entries as it reads them
            return not matrix.is_suspect
        if matrix.n <= self.square_up_to and square_bytes(matrix.n) <= extra:
            merge_in_order(SquareStore(matrix, method.formula, method.value, sizes), run)
            return True
        spin_pool = self.spin_pool(run, matrix.n)
        store = RowStore(
            matrix.n, matrix, method.formula, method.value, sizes, extra, self.block_bits,
            spin_pool, close,
        )  # fmt: skip
        with threads.serving(spin_pool):
            merge_in_order(store, run)
        return True


def merge_in_order(store: Store, run: Run) -> None:
    if run.request.algorithm is costs.CHAIN:
        nn_chain.run(store, run.merges, not run.request.keeps_ties)
    else:
        priority_queue.run(store, run.merges)


def _least_cache(request: Request, n: int) -> int:
    """The least extra bytes that do for any input."""
    return 0 if request.algorithm is costs.SPANNING else least_cache(n, request.may_overwrite)


def _filled(run: Run) -> Matrix:
    """The matrix of the observations."""
    request, n = run.request, run.request.n - run.merges.count
    matrix = Matrix(np.empty(n * (n - 1) // 2), n, True)
    if callable(request.metric):
        run.threads.stage(0.98)
        report = run.threads.report
        call_for_each_pair(matrix.array, run.data, request.metric, request.metric_args, report)
    else:
        run.threads.stage(0.4)
        fill_distances(matrix, run.spec, run.threads)
        del run.spec  # whose copies of the points are of no more use
    return matrix


def _is_clean(run: Run, matrix: Matrix) -> bool:
    if matrix.n > costs.SCIPY_TIES_UP_TO:
        run.threads.split_triangle(matrix.check, matrix.n)
    else:
        matrix.check(0, matrix.n, 0)
    return not matrix.is_suspect


def _merge_close_pairs(run: Run, close: ClosePairs, sizes: Floats) -> Groups:
    if run.request.algorithm is costs.SPANNING:
        return boruvka.contract(close, sizes, run.merges)
    store = ClosePairStore(close, run.request.method.formula, sizes, run.threads.workers)
    if run.request.algorithm is costs.QUEUE:
        priority_queue.run(store, run.merges)
    else:
        Rounds(store, run.merges, QUERIES_ON_LISTS).run(run.threads)
    return store.groups


def _room(n: int, matrix: Matrix, extra: int) -> Array | None:
    """Space for a float64 matrix of n groups: over `matrix` itself if that is allowed."""
    pairs = n * (n - 1) // 2
    if not matrix.is_scratch:
        return np.empty(pairs) if 8 * pairs + least_cache(n, True) <= extra else None
    flat = matrix.array.reshape(-1)
    if flat.dtype == np.float64:
        return flat[:pairs]
    if 2 * n + 2 > matrix.n:  # wider entries would overtake the rows still to be read
        return None
    skip = flat.ctypes.data % 8 // 4
    return flat[skip : skip + 2 * pairs].view(np.float64)

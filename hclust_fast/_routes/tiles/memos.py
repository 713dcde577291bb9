"""Pools the members of scanned clusters into their memos: their distances to every point."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._core.formulas.linkages import Linkage, Pooling
from ..._core.stores.tiles.sparse_index import SparseIndex
from ..._distances.fill import pair_work
from ..._distances.pooling import pool_to_points
from ..._distances.spec import DistanceSpec
from ..._inputs.arrays import Array, Floats
from ..._inputs.methods import Method
from ..._runtime.portable import PortableFunction
from ..._runtime.thread_pool import LONGEST_TASK, ThreadPool

INDEX_BYTES_PER_POINT = 560
_BLOCKS_PER_WORKER = 4
_SHORTEST_TASK = 32  # rows against one chunk of an index
_MOST_POINTS, _MOST_COLUMNS = 256, 2048  # in a task
# Geometric linkages pool squared distances, which their spec gives, so they take a plain mean too.
_RULES: dict[Pooling, tuple[Linkage, np.ufunc]] = {
    Pooling.MAXIMUM: (Linkage.COMPLETE, np.maximum),
    Pooling.MEAN: (Linkage.AVERAGE, np.add),
}


def memo_bytes(n: int, features: int, memos: int, workers: int) -> int:
    task = 8 * min(memos, _MOST_POINTS) * min(n, _MOST_COLUMNS)
    return 8 * n * memos + workers * (3 * task + 56 * features + (1 << 18))


class _Strip(NamedTuple):
    points: Array
    shares: Floats
    firsts: Array
    columns: range


@dataclass(slots=True)
class _StripPooling:
    formula: Linkage
    spec: DistanceSpec

    def __call__(self, strip: _Strip) -> tuple[slice, Floats]:
        start, stop = strip.columns.start, strip.columns.stop
        block = pool_to_points(self.spec, self.formula, *strip[:3], np.arange(start, stop))
        return slice(start, stop), block


class _IndexedPooling:
    """For sparse rows, whose index costs as much to build as dozens of rows do to look up."""

    def __init__(self, formula: Linkage, spec: DistanceSpec) -> None:
        self.formula, self.index = formula, SparseIndex(spec, _MOST_COLUMNS)

    def __call__(self, strip: _Strip) -> tuple[slice, Floats]:
        start, stop = strip.columns.start, strip.columns.stop
        return slice(start, stop), self.index.pool(self.formula, *strip[:3], start, stop)


class MemoPooling:
    """Pools members' distances to all points into the memos of `MemberListStore`."""

    def __init__(
        self, spec: DistanceSpec, method: Method, memos: Floats, keeps_index: bool,
        threads: ThreadPool,
    ) -> None:  # fmt: skip
        self.memos, self.threads, self.cost = memos, threads, pair_work(spec)
        formula, self.combine = _RULES[method.pooling]
        self.is_indexed = keeps_index and spec.is_thin
        build = partial(_IndexedPooling if self.is_indexed else _StripPooling, formula)
        self.work = PortableFunction(build(spec), spec, build)

    def add(self, points: Array, shares: Floats, slots: Array) -> None:
        height, every = _MOST_POINTS, range(self.memos.shape[1])
        width = min(LONGEST_TASK // self.cost // height + 32, _MOST_COLUMNS)
        if self.is_indexed:
            width = _MOST_COLUMNS * max(_SHORTEST_TASK // max(len(points), 8), 1)
        for row in range(0, len(points), height):
            rows = slice(row, row + height)
            firsts = np.flatnonzero(np.diff(slots[rows], prepend=-1))
            some = points[rows], shares[rows], firsts
            strips = [_Strip(*some, every[start : start + width]) for start in every[::width]]
            cost, most = len(some[0]) * width * self.cost, _BLOCKS_PER_WORKER * self.threads.workers
            for blocks in self.threads.stream(self.work, strips, len(strips), cost, most):
                self.threads.map(partial(self._add_block, slots[rows][firsts], blocks), len(blocks))
                del blocks

    def _add_block(
        self, slots: Array, blocks: list[tuple[slice, Floats]], index: int, worker: int
    ) -> None:
        columns, block = blocks[index]
        self.memos[slots, columns] = self.combine(self.memos[slots, columns], block)

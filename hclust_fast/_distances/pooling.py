"""Distances from groups of points to single points, pooled without storing the points' own."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from .._core.distances.group_distances import GroupDistances
from .._inputs.arrays import Array, Floats
from .._inputs.methods import AVERAGE, COMPLETE, Method
from .._plan.memory import MEMO_BLOCK
from .._runtime.portable import PortableFunction
from .._runtime.thread_pool import LONGEST_TASK, ThreadPool
from .fill import pair_work
from .spec import DistanceSpec

_BLOCKS_PER_WORKER = 4


def pool_to_points(
    spec: DistanceSpec,
    method: Method,
    rows: Array,
    shares: Floats,
    firsts: Array,
    columns: Array,
    columns_from: int | None = None,
) -> Floats:
    """The distance from each group of `rows` to each of `columns`.

    Where both are runs of one list, `columns_from` is the start of `columns` less that of `rows`,
    and a point that is in both counts as 0 from itself.
    """
    count, total = len(rows), len(rows) + len(columns)
    pooling = GroupDistances(
        spec.take(np.append(rows, columns)),
        method.formula,
        np.append(shares, np.ones(len(columns))),
        np.append(firsts, np.arange(count, total + 1)),
    )
    pooling.twins = 0 if columns_from is None else count - columns_from
    return pooling.pool_block(0, count, count, total)


class _Strip(NamedTuple):
    points: Array
    shares: Floats
    firsts: Array
    columns: range


@dataclass(slots=True)
class _StripPooling:
    method: Method
    spec: DistanceSpec

    def __call__(self, strip: _Strip) -> tuple[slice, Floats]:
        start, stop = strip.columns.start, strip.columns.stop
        block = pool_to_points(self.spec, self.method, *strip[:3], np.arange(start, stop))
        return slice(start, stop), block


class MemoPooling:
    """Pools members' distances to all points into the memos of listed_members.pyx."""

    def __init__(
        self, spec: DistanceSpec, method: Method, memos: Floats, threads: ThreadPool
    ) -> None:
        self.memos, self.threads, self.cost = memos, threads, pair_work(spec)
        self.combine = np.maximum if method is COMPLETE else np.add
        self.work = PortableFunction.of(
            spec, partial(_StripPooling, COMPLETE if method is COMPLETE else AVERAGE)
        )

    def add(self, points: Array, shares: Floats, slots: Array) -> None:
        height, every = MEMO_BLOCK[0], range(self.memos.shape[1])
        width = min(LONGEST_TASK // self.cost // height + 32, MEMO_BLOCK[1])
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

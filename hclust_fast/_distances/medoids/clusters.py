"""Items laid out cluster by cluster, and the pass over the pairs within each cluster."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..._inputs.arrays import Array, Floats
from ..._inputs.observations import EPSILON
from ..._runtime.thread_pool import ThreadPool

type Block = tuple[int, int, int, int]  # where its rows start and stop, and then its columns
type SumBlock = Callable[[int, int, int, int], tuple[Floats, Floats]]  # see cluster_sums.pyx

_BLOCK_WORK = 1 << 27  # cheap terms
_LONGEST_SIDE, _WIDEST_BLOCK = 2048, 8192
_BLOCKS_PER_WORKER = 16  # whose results are held at once
_PAIRS_PER_ITEM = 8  # that cost as much as fetching the item

BYTES_OF_RESULTS = _BLOCKS_PER_WORKER * 16 * (_LONGEST_SIDE + _WIDEST_BLOCK)  # for each worker


def block_side(cost: int) -> int:
    """Of a square block that takes some milliseconds, at `cost` cheap terms a pair."""
    return min(max(math.isqrt(_BLOCK_WORK // cost) // 32, 1) * 32, _LONGEST_SIDE)


@dataclass(slots=True)
class Clusters:
    """Sums over these have two rows: of the finite distances, and of the shares at infinity."""

    rows: Array  # the user's row for each item
    shares: Floats  # the weights times a power of two, so that a cluster's add up to less than 1
    sizes: Array

    @classmethod
    def weighted(cls, rows: Array, sizes: Array, weights: Floats | None) -> Clusters:
        clusters = cls(rows, np.ones(len(rows)) if weights is None else weights[rows], sizes)
        exponents = np.frexp(clusters.spread(np.add, clusters.shares))[1]
        return cls(rows, np.ldexp(clusters.shares, -exponents), sizes)

    @property
    def starts(self) -> Array:
        """By cluster."""
        starts: Array = self.sizes.cumsum() - self.sizes
        return starts

    @property
    def ends(self) -> Array:
        """By item, of its cluster."""
        return np.repeat(self.sizes.cumsum(), self.sizes)

    def spread(self, operation: np.ufunc, values: Floats) -> Floats:
        """For each item, the values of its whole cluster reduced to one."""
        return np.repeat(operation.reduceat(values, self.starts), self.sizes)

    def medoids(self, sums: Floats) -> Array:
        """The first row of each cluster among those whose sum is the least, to rounding."""
        slack = np.repeat(1 + 4 * EPSILON * np.sqrt(self.sizes), self.sizes)
        is_least = np.ones(len(self.rows), bool)
        for part in sums[::-1]:
            least = self.spread(np.minimum, np.where(is_least, part, np.inf))
            is_least &= part <= least * slack
        candidates = np.where(is_least, self.rows, np.iinfo(np.intp).max)
        return np.minimum.reduceat(candidates, self.starts)

    def sum_pairs(
        self, sum_block: SumBlock, cost: int, threads: ThreadPool, wanted: int | None = None
    ) -> Floats:
        """The sums of all items. Of a single cluster, only the first `wanted` may be asked for."""
        side, sums = block_side(cost), np.zeros((2, len(self.rows)))
        blocks = self._blocks(side) if wanted is None else _triangle(0, wanted, len(sums.T), side)
        for some in itertools.batched(blocks, _BLOCKS_PER_WORKER * threads.workers, strict=False):
            results = threads.map(partial(_sum_one, sum_block, some), len(some))
            for block, (of_rows, of_columns) in zip(some, results, strict=True):
                sums[:, block[0] : block[1]] += of_rows
                sums[:, block[2] : block[3]] += of_columns
        return sums[:, :wanted]

    def _blocks(self, side: int) -> Iterator[Block]:
        """Small clusters share a block, and a large one takes many."""
        is_large = self.sizes > side
        work = np.cumsum(np.minimum(self.sizes, side) * (self.sizes / 2 + _PAIRS_PER_ITEM))
        is_first = is_large | (np.diff(work // side**2, prepend=-1) > 0)
        is_first[1:] |= is_large[:-1]
        bounds = itertools.pairwise([*self.starts[is_first].tolist(), len(self.rows)])
        for (start, stop), is_split in zip(bounds, is_large[is_first], strict=True):
            yield from _triangle(start, stop, stop, side) if is_split else [(start, stop) * 2]


def _triangle(start: int, row_stop: int, stop: int, side: int) -> Iterator[Block]:
    for row in range(start, row_stop, side):
        height = min(side, row_stop - row)
        width = min(side * side // height, _WIDEST_BLOCK)
        for column in range(row, stop, width):
            yield row, row + height, column, min(column + width, stop)


def _sum_one(
    sum_block: SumBlock, blocks: tuple[Block, ...], index: int, worker: int
) -> tuple[Floats, Floats]:
    return sum_block(*blocks[index])

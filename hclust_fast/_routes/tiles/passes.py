"""Passes that fill lists of neighbours. Each maps a pure function over waves of tiles.

A wave's tiles see the radii as they were before it, and what they find is added in order, so it
does not matter where they run. Clusters are taken in a shuffled order, so a few early tiles already
tell how wide each radius should be.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..._core.stores.tiles.neighbour_lists import BUCKETS, NeighbourLists, capacity_for
from ..._inputs.arrays import Array, Floats
from ..._runtime.portable import PortableFunction
from ..._runtime.thread_pool import ThreadPool

_WAVE_GROWTH = 2  # a wave adds up to one part in this many to the pairs that have been seen
_FEWEST_BLOCKS = 16
SMALLEST_BLOCK = 256
_PANEL = 64
_PROBED = 128  # lists
_WORTH_A_SAMPLE = 1 << 18  # pairs
_COLUMNS_FOR_A_READ = 24  # what fetching a row costs
_SHORTEST_TASK = 1 << 22
_FINDS_PER_TASK = 1 << 13  # in words of eight bytes

# Tolerances that whole numbers, float32 and float64 usually meet. A list of rough bounds is the
# quickest to fill, but proves fewer merges.
ROUGH, SHARP, EXACT = 1 / 10, 1 / 512, 0.0


class Side(NamedTuple):
    items: Array
    radii: Floats | None  # None if they want no neighbours


class Tile(NamedTuple):
    """All pairs of a row and a column. The two sides may be one."""

    rows: Side
    columns: Side
    keep: int  # entries, when a list fills up
    tolerance: float  # the share by which a listed lower bound may fall short of its distance


class Scan(NamedTuple):
    """What finds a tile's near pairs."""

    function: PortableFunction[Tile, Array]
    cost: int  # of a pair, in cheap terms
    block: int  # clusters along one side of a tile, at most
    strip: int  # rows against a few columns, at most
    least: int = SMALLEST_BLOCK  # the side that a tile should have if there are few clusters


def shuffle(count: int) -> Array:
    """The same on every run."""
    keys = np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return np.argsort((keys ^ keys >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93))


def share_to_keep(wanted: int, share: float) -> int:
    """How many of the `wanted` nearest may lie in a random share of all clusters."""
    return min(math.ceil(wanted * share + math.sqrt(wanted * share) + 1), wanted)


def block_size(count: int, most: int, least: int = SMALLEST_BLOCK) -> int:
    blocks = max(-(-count // most), min(count // least + 1, _FEWEST_BLOCKS))
    return min(-(-count // (blocks * _PANEL)) * _PANEL, most)


def tiles_held(count: int, block: int) -> int:
    """How many tiles' finds may wait to be added."""
    return min(count // block + 2, 64)


def pass_bytes(
    n: int, largest_block: int, wanted: int, row_bytes: int, workers: int,
    least: int = SMALLEST_BLOCK,
) -> int:  # fmt: skip
    """A bound on the tiles at work and their finds. A tile rounds its own rows of `row_bytes`."""
    block = block_size(n, largest_block, least)
    found = 16 * capacity_for(share_to_keep(wanted, block / n)) + 16
    finds = (tiles_held(n, block) + workers) * (2 * block * found + (1 << 14))
    return finds + workers * (block * (256 + 2 * row_bytes) + (1 << 17))


@dataclass(slots=True)
class Passes:
    scan: Scan
    lists: NeighbourLists
    threads: ThreadPool
    tolerance: float
    may_be_rough: bool = False  # in a pass over all pairs, where the neighbours are spread out

    def all_pairs(self, shuffled: Array) -> None:
        """Each block meets itself, then the block after it, then the one after that, in a ring."""
        lists, size = self.lists, self._block(len(shuffled))
        lists.reset(shuffled)
        blocks = _split(shuffled, size)
        count, keep = len(blocks), share_to_keep(lists.wanted, size / len(shuffled))
        start, last, tolerance = 0, count // 2, self.tolerance
        while start <= last:
            stop = min(start + max(start // _WAVE_GROWTH, 1), last + 1)
            seen = min((2 * stop - 1) / count, 1)
            lists.aim_for(share_to_keep(lists.wanted, seen))
            sides = [Side(block, lists.radii[block]) for block in blocks]
            pairs = (
                (sides[i], sides[(i + step) % count])
                for i in range(count)
                for step in range(start, stop)
                if 2 * step < count or i < last
            )
            tiles = (Tile(*pair, keep, tolerance) for pair in pairs)
            self._run(tiles, count * (stop - start), size * size)
            if self.may_be_rough and self.tolerance != EXACT:
                tolerance = min(max(self._spread(shuffled[:_PROBED]) / 3, SHARP), ROUGH)
            self.threads.report(seen)
            if start == 0:  # once there are radii, the order within a block only matters to caches
                blocks = [np.sort(block) for block in blocks]
            start = stop

    def _block(self, count: int) -> int:
        return block_size(count, self.scan.block, self.scan.least)

    def _spread(self, owners: Array) -> float:
        """The share by which a list's lowest entry is usually below its radius."""
        lowest, radii = self.lists.lowest(owners)[0], self.lists.radii[owners]
        is_inside = lowest < radii
        return 1 - float(np.median(lowest[is_inside] / radii[is_inside])) if is_inside.any() else 0

    def across(self, queries: Array, shuffled: Array, is_mutual: bool) -> None:
        """List the queries afresh. With `is_mutual`, also enter them in the others' lists."""
        lists, count = self.lists, len(shuffled)
        lists.reset(queries)
        radii = lists.radii.copy() if is_mutual else None
        if radii is not None:
            radii[queries] = 0
        has_sample = len(queries) * count > _WORTH_A_SAMPLE
        for start, stop in pairwise((0, count // 16, count) if has_sample else (0, count)):
            lists.aim_for(share_to_keep(lists.wanted, stop / count))
            size = self._strip(stop - start, len(queries), is_mutual)
            columns = Side(queries, lists.radii[queries])
            pairs = [
                (Side(others, None if radii is None else radii[others]), columns)
                for others in _split(shuffled[start:stop], size)
            ]
            keep = share_to_keep(lists.wanted, size / count)
            tiles = (Tile(*pair, keep, self.tolerance) for pair in pairs)
            self._run(tiles, len(pairs), size * len(queries))

    def nearest_in(self, sources: Array, targets: Array, radii: Floats) -> tuple[Floats, Array]:
        """Each target's least distance to a source, or infinity beyond its radius; and which."""
        self.lists.reset(targets)
        self.lists.radii[targets] = radii
        size, columns = self._strip(len(targets), len(sources), True), Side(sources, None)
        sides = [Side(part, self.lists.radii[part]) for part in _split(targets, size)]
        tiles = (Tile(rows, columns, 1, self.tolerance) for rows in sides)
        self._run(tiles, len(sides), size * len(sources))
        return self.lists.lowest(targets)

    def _strip(self, rows: int, columns: int, rows_have_lists: bool) -> int:
        """The rows of each tile, for about four tiles unless those would be too short or long."""
        work = (columns + _COLUMNS_FOR_A_READ) * self.scan.cost
        most = self.scan.block if rows_have_lists else self.scan.strip
        most = max(min(most, self.scan.block**2 // columns), 1)
        parts = max(min(rows * work // _SHORTEST_TASK, 4) // 2 * 2, -(-rows // most), 1)
        return max(-(-rows // parts), 1)

    def _run(self, tiles: Iterable[Tile], count: int, area: int) -> None:
        """One wave, of about `count` tiles of `area` pairs."""
        most = tiles_held(self.lists.n, self._block(self.lists.n))
        cost = area * self.scan.cost
        for found in self.threads.stream(self.scan.function, tiles, count, cost, most):
            step = BUCKETS * _FINDS_PER_TASK // (sum(map(len, found)) + 1) + 1
            self.threads.split(partial(self.lists.absorb, found), BUCKETS, step)
            del found


def _split(items: Array, size: int) -> list[Array]:
    return [items[start : start + size] for start in range(0, len(items), size)]

"""Passes that fill lists of neighbours. Each maps a pure function over waves of tiles.

A wave's tiles see the radii as they were before it, and what they find is added in order. Clusters
are taken in a shuffled order, so a few early tiles already tell how wide each radius should be.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ._arrays import Array, Floats
from ._core.lists import Lists, TileLists
from ._team import Team

TILES_PER_WAVE = 64
LONGEST_TASK = 1 << 29  # cheap terms
_FEWEST_BLOCKS = 16
_SMALLEST_BLOCK = 256
_PANEL = 64
_WORTH_A_SAMPLE = 1 << 18  # pairs
_COLUMNS_FOR_A_READ = 24  # what fetching a row costs
_SHORTEST_TASK = 1 << 22


class Tile(NamedTuple):
    """The pairs of places i < j in `items`, with i below `rows` and j from `first_column` on."""

    items: Array
    radii: Floats  # of the last items; the others want no neighbours
    rows: int
    first_column: int
    keep: int  # entries, when a list fills up
    is_careful: bool  # list exact distances, where lower bounds would do


Scan = Callable[[Tile], TileLists]


def shuffle(count: int) -> Array:
    """The same on every run."""
    keys = np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return np.argsort((keys ^ keys >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93))


def share_to_keep(wanted: int, share: float) -> int:
    """How many of the `wanted` nearest may lie in a random share of all clusters."""
    return min(math.ceil(wanted * share + 2 * math.sqrt(wanted * share) + 2), wanted)


def block_size(count: int, most: int) -> int:
    blocks = max(-(-count // most), min(count // _SMALLEST_BLOCK + 1, _FEWEST_BLOCKS))
    return min(-(-count // (blocks * _PANEL)) * _PANEL, most)


@dataclass(slots=True)
class Passes:
    scan: Scan
    lists: Lists
    largest_block: int
    longest_strip: int  # of rows against a few columns
    pair_work: int
    team: Team
    is_careful: bool = False

    def all_pairs(self, shuffled: Array) -> None:
        """Each block meets itself, then the block after it, then the one after that, in a ring."""
        lists, size = self.lists, block_size(len(shuffled), self.largest_block)
        lists.reset(shuffled)
        blocks = _split(shuffled, size)
        count, keep = len(blocks), share_to_keep(lists.wanted, size / len(shuffled))
        for step in range(count // 2 + 1):
            seen = min((2 * step + 1) / count, 1)
            lists.aim_for(share_to_keep(lists.wanted, seen))
            firsts = range(count // 2 if 2 * step == count else count)
            pairs = [(blocks[i], blocks[(i + step) % count]) for i in firsts]
            self._run(pairs, lists.radii, lists.radii, keep)
            self.team.report(seen)
            if step == 0:  # once there are radii, the order within a block only matters to caches
                blocks = [np.sort(block) for block in blocks]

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
            pairs = [(others, queries) for others in _split(shuffled[start:stop], size)]
            self._run(pairs, radii, lists.radii, share_to_keep(lists.wanted, size / count))

    def nearest_in(self, sources: Array, targets: Array, radii: Floats) -> Floats:
        """Each target's exact distance to the sources if it is below its radius, or infinity."""
        self.lists.reset(targets)
        self.lists.radii[targets] = radii
        parts = _split(targets, self._strip(len(targets), len(sources), True))
        self._run([(part, sources) for part in parts], self.lists.radii, None, 1)
        return self.lists.lowest(targets)

    def _strip(self, rows: int, columns: int, rows_have_lists: bool) -> int:
        """The rows of each tile, for about four tiles unless those would be too short or long."""
        work = (columns + _COLUMNS_FOR_A_READ) * self.pair_work
        most = self.largest_block if rows_have_lists else self.longest_strip
        most = max(min(most, self.largest_block**2 // columns), 1)
        parts = max(min(rows * work // _SHORTEST_TASK, 4) // 2 * 2, -(-rows // most), 1)
        return max(-(-rows // parts), 1)

    def _run(
        self,
        pairs: Sequence[tuple[Array, Array]],
        row_radii: Floats | None,
        column_radii: Floats | None,
        keep: int,
    ) -> None:
        def scan(wave: Sequence[tuple[Array, Array]], index: int, worker: int) -> TileLists:
            rows, columns = wave[index]
            items = rows if rows is columns else np.concatenate((rows, columns))
            radii = np.zeros(len(columns)) if column_radii is None else column_radii[columns]
            if row_radii is not None and rows is not columns:
                radii = np.concatenate((row_radii[rows], radii))
            first_column = len(items) - len(columns)
            return self.scan(Tile(items, radii, len(rows), first_column, keep, self.is_careful))

        for start in range(0, len(pairs), TILES_PER_WAVE):
            wave = pairs[start : start + TILES_PER_WAVE]
            found = self.team.map(partial(scan, wave), len(wave))
            parts = self.team.workers if row_radii is column_radii else 1
            size = self.lists.size
            self.team.split(partial(self.lists.absorb, found), size, -(-size // parts))
            del found


def _split(items: Array, size: int) -> list[Array]:
    return [items[start : start + size] for start in range(0, len(items), size)]

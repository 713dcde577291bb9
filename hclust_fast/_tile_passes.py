"""Passes that fill lists of neighbours. Each maps a pure function over waves of tiles.

A wave's tiles see the radii as they were before it, and what they find is added in order. Clusters
are taken in a shuffled order, so a few early tiles already tell how wide each radius should be.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ._arrays import Array, Floats
from ._core.lists import Lists, TileLists
from ._team import Team

TILES_PER_WAVE = 64
_FEWEST_BLOCKS = 16
_PANEL = 64


class Tile(NamedTuple):
    """The pairs of places i < j in `items`, with i below `rows` and j from `first_column` on."""

    items: Array
    radii: Floats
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
    blocks = max(-(-count // most), _FEWEST_BLOCKS)
    return min(-(-count // (blocks * _PANEL)) * _PANEL, most)


@dataclass(slots=True)
class Passes:
    scan: Scan
    lists: Lists
    block: int
    team: Team
    is_careful: bool = False

    def all_pairs(self, shuffled: Array) -> None:
        """Each block meets itself, then the block after it, then the one after that, in a ring."""
        blocks = _split(shuffled, self.block)
        count, radii, share = len(blocks), self.lists.radii, self.block / len(shuffled)
        for step in range(count // 2 + 1):
            seen = min((2 * step + 1) / count, 1)
            self.lists.aim_for(share_to_keep(self.lists.wanted, seen))
            firsts = range(count // 2 if 2 * step == count else count)
            pairs = [(blocks[i], blocks[(i + step) % count]) for i in firsts]
            self._run(pairs, radii, radii, share)
            self.team.report(seen)

    def across(self, queries: Array, shuffled: Array, is_mutual: bool) -> None:
        """List the queries afresh. With `is_mutual`, also enter them in the others' lists."""
        lists, count = self.lists, len(shuffled)
        lists.reset(queries)
        done = 0
        for stop in (count // 32, count // 4, count) if count > self.block else (count,):
            if stop - done < min(_PANEL * 4, count - done):
                continue
            lists.aim_for(share_to_keep(lists.wanted, stop / count))
            radii = lists.radii.copy() if is_mutual else None
            if radii is not None:
                radii[queries] = 0
            size = min(max((stop - done + 3) // 4, _PANEL * 2), self.block)
            pairs = [
                (others, some)
                for some in _split(queries, self.block)
                for others in _split(shuffled[done:stop], size)
            ]
            self._run(pairs, radii, lists.radii, size / count)
            done = stop

    def nearest_in(self, sources: Array, targets: Array, radii: Floats) -> Floats:
        """Each target's exact distance to the sources if it is below its radius, or infinity."""
        self.lists.reset(targets)
        self.lists.radii[targets] = radii
        size = min(max(len(targets) // 4, _PANEL * 2), self.block)
        pairs = [(part, sources) for part in _split(targets, size)]
        self._run(pairs, self.lists.radii, None, 1)
        return self.lists.lowest(targets)

    def _run(
        self,
        pairs: Sequence[tuple[Array, Array]],
        row_radii: Floats | None,
        column_radii: Floats | None,
        share: float,
    ) -> None:
        keep = share_to_keep(self.lists.wanted, share)

        def scan(wave: Sequence[tuple[Array, Array]], index: int, worker: int) -> TileLists:
            rows, columns = wave[index]
            sides = [(rows, row_radii), (columns, column_radii)][: 1 + (rows is not columns)]
            items = np.concatenate([side for side, _ in sides])
            radii = np.concatenate(
                [np.zeros(len(side)) if given is None else given[side] for side, given in sides]
            )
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

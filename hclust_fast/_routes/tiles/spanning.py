"""Single linkage in one pass over all pairs, which keeps only the edges that improve a forest.

1. An edge that is no shorter than every edge on the forest's path between its ends closes a cycle
   as its longest, so a minimum spanning tree can do without it. The other edges are called light.
2. With the points in the order of the forest's leaves, the longest edge on a path is the widest gap
   between its ends. For ends on either side of a cut, that is the greater of their widest gaps to
   the cut. These serve as the radii of a tile, which then finds just the light edges.
3. Each wave pairs a few times as many points as before, drawn at random, with all that are left. So
   it finds a few light edges for each point, whatever the shape of the data.

Karger, Klein and Tarjan (1995), A randomized linear-time algorithm to find minimum spanning trees.
"""

from collections.abc import Iterator

import numpy as np

from ..._core.algorithms.merge_log import MergeLog
from ..._core.stores.tiles.forest import EDGES_PER_ITEM, Forest
from ..._core.stores.tiles.neighbour_lists import FOREST
from ..._inputs.arrays import Array, Floats
from ..._runtime.thread_pool import ThreadPool
from .passes import EXACT, Scan, Side, Tile

_FIRST_WAVE, _GROWTH = 4, 4
_UNCUT_OVER_BLOCK = 8
_TILES_AT_A_TIME = 64


def spanning_bytes(n: int, block: int, row_bytes: int, workers: int) -> int:
    """A bound on the forest, the tiles at work and their finds. A tile rounds rows of its own."""
    places, each = min(2 * block, n), 16 * EDGES_PER_ITEM + 200
    return n * each + places * (16 * _TILES_AT_A_TIME + workers * (each + row_bytes))


def span(scan: Scan, shuffled: Array, merges: MergeLog, threads: ThreadPool) -> None:
    n, side = len(shuffled), scan.block
    forest, turns, start = Forest(n), np.argsort(shuffled), 0
    while start < n - 1:
        stop = min(_GROWTH * start or _FIRST_WAVE, n)
        order, gaps = forest.leaves()
        left = np.flatnonzero(turns[order] >= start)
        order, gaps = order[left], np.maximum.reduceat(gaps, left)
        tiles = _tiles(order, gaps, turns[order] < stop, side)
        pairs = (stop - start) * (2 * n - start - stop) // 2
        count, done = pairs // side**2 + n // side + 1, 0
        threads.stage(0.99 * (1 - (1 - stop / n) ** 2))
        cost = pairs // count * scan.cost
        for found in threads.stream(scan.function, tiles, count, cost, _TILES_AT_A_TIME):
            for edges in found:
                forest.absorb(edges)
            threads.report((done := done + len(found)) / (done + count))
            del found
        start = stop
    forest.record(merges)


def _tiles(order: Array, gaps: Floats, is_new: Array, side: int) -> Iterator[Tile]:
    """For the pairs of these leaves that have a new end."""
    if not (new := np.count_nonzero(is_new)) or (count := len(order)) < 2:
        return
    cut, radii = count // 2, np.zeros(count)
    np.maximum.accumulate(gaps[cut - 1 :: -1], out=radii[cut - 1 :: -1])
    np.maximum.accumulate(gaps[cut:-1], out=radii[cut + 1 :])

    def part(places: slice, are_taken: Array) -> Side:
        return Side(order[places][are_taken[places]], radii[places][are_taken[places]])

    before, after, is_old = slice(cut), slice(cut, None), ~is_new
    if new * count <= (side // _UNCUT_OVER_BLOCK) ** 2:  # the radii are then wider than need be
        news = part(slice(None), is_new)
        yield Tile(news, news, FOREST, EXACT)
        yield from _across(part(slice(None), is_old), news, side)
        return
    yield from _across(Side(order[after], radii[after]), part(before, is_new), side)
    yield from _across(part(before, is_old), part(after, is_new), side)
    for half in (before, after):
        yield from _tiles(order[half], gaps[half], is_new[half], side)


def _across(rows: Side, columns: Side, side: int) -> Iterator[Tile]:
    parts = _parts(columns, side)
    for some in _parts(rows, side) if parts else ():
        yield from (Tile(some, others, FOREST, EXACT) for others in parts)


def _parts(whole: Side, most: int) -> list[Side]:
    items, radii = whole
    assert radii is not None
    size = -(-len(items) // (len(items) // most + 1)) or 1
    return [Side(items[i : i + size], radii[i : i + size]) for i in range(0, len(items), size)]

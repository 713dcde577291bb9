"""Stops at a height by clustering each connected component of the pairs within it on its own.

1. Under a reducible linkage, d(A + B, C) >= min(d(A, C), d(B, C)).
2. By induction, two clusters are no nearer than their nearest two points.
3. So every merge up to height h lies within one component of the graph of the pairs within h. A
   graph with more edges does as well, so the filter's lower bounds may stand for distances.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from .._core.stores.tiles.neighbour_lists import COMPONENTS, Components
from .._distances.fill import pair_work
from .._distances.memory import kernel_features
from .._inputs.arrays import Array, Floats
from .._plan.choice import Route, choose_route
from .._plan.request import Request
from .._plan.run import UNSCALED, Run, Units, largest_sum
from .._plan.strategy import Strategy, Table
from .._runtime.portable import PortableFunction
from .._runtime.progress import Progress
from .._runtime.thread_pool import ALONE, LONGEST_TASK, ThreadPool
from .matrix import FullMatrix
from .pooled_finish import worker_memory
from .tiles.folding import WIDTHS, FoldedScan, best_width, differing_bits
from .tiles.passes import ROUGH, Side, Tile, block_size, shuffle
from .tiles.projection import Projection
from .tiles.scans import ExactScan, points_bytes, points_function
from .tiles.strategy import Tiles, is_filtered

_BYTES_PER_POINT = 200  # for its merge, its row of the result and its component
_LATE = 0.9  # the share of the points that a component may hold at the end of the pass
_TILES_AT_A_TIME = 64
_SMALL = Route((FullMatrix(),), 1)


@dataclass(frozen=True, slots=True)
class NearComponents(Strategy):
    """One pass at a fixed radius, and then many small trees, which `table` finds routes for."""

    hands_over_if = "most rows are connected"
    needs_distinct_rows = True

    table: Table
    part_bytes: int = 0  # the budget of a large component
    block: int = 8192  # points along one side of a tile
    small_up_to: int = 500  # points. Such components go side by side, one to a thread.
    packed: int = 64  # points of small components that share a matrix
    largest_share: float = 0.5  # of the points, in a component that is worth finding
    projection: Projection = Projection()

    def applies(self, request: Request) -> bool:
        is_stopped = request.max_height < math.inf and request.method.is_reducible
        return is_stopped and Tiles().applies(request)

    def _held_memory(self, request: Request, n: int, workers: int) -> int:
        return n * _BYTES_PER_POINT + request.input_memory(n, workers) + (1 << 20)

    def _pass_memory(self, request: Request, n: int, workers: int) -> int:
        features: int = request.data.shape[1]
        side = block_size(n, self.block)
        total = (workers * 512 + _TILES_AT_A_TIME * 32) * side
        if is_filtered(request):
            return total + points_bytes(n, features, side, self.projection, workers)
        if (
            request.builtin is not None
            and kernel_features(request.data, request.builtin) < features
        ):
            return total + n * 10 * (WIDTHS[-1] + 2) + 600 * features + (1 << 23)  # folded bits
        return total

    def memory(self, request: Request, n: int, workers: int) -> int:
        small = workers * FullMatrix().memory(request, min(n, self.small_up_to + self.packed), 1)
        steps = max(self._pass_memory(request, n, workers), small, self.part_bytes)
        return self._held_memory(request, n, workers) + steps

    def fit(self, request: Request, limit: int, fallbacks: Sequence[Strategy]) -> Self | None:
        if not fallbacks:
            return None
        room = (limit - self._held_memory(request, request.n, 1)) * 4 // 5
        part_bytes = min(fallbacks[0].memory(request, request.n, 1), room)
        fitted = replace(self, part_bytes=max(part_bytes, 1))
        return fitted if fitted.memory(request, request.n, 1) <= limit else None

    def worker_memory(self, request: Request) -> int:
        return worker_memory(request) + self._pass_memory(request, request.n, 1)

    def cost(self, request: Request, n: int, dims: int) -> float:
        return 1000 + n * (dims + 12) / 150

    def describe(self, request: Request) -> str:
        kind = "filtered" if is_filtered(request) else "exact"
        return f"the components within the height on {kind} tiles, then a tree of each"

    def run(self, run: Run, fallback: Strategy | None) -> Units | None:
        labels = self._find_components(run) if run.data.is_moderate else None
        if labels is None:
            return None
        members = np.bincount(labels)[labels]
        order = np.lexsort((labels, members))[np.count_nonzero(members == 1) :]
        starts = np.flatnonzero(np.diff(labels[order], prepend=-1))
        is_large = members[order[starts]] > self.small_up_to
        is_first = is_large | (np.diff(starts // self.packed, prepend=-1) > 0)
        parts, small = np.split(order, starts[is_first])[1:], np.count_nonzero(~is_large[is_first])
        try:
            large = (run.part(points, self.part_bytes, ALONE).request for points in parts[small:])
            routes = [choose_route(request, self.table) for request in large]
        except MemoryError:
            return None
        threads = run.threads
        threads.stage(0.85)
        trees = threads.map(partial(_small_tree, run, parts), int(small))
        for points, Z in zip(parts, trees, strict=False):
            run.merges.add_tree(Z, points)
        work = np.cumsum([float(len(points)) ** 2 for points in parts[small:]])
        for points, route, done in zip(parts[small:], routes, work, strict=True):
            threads.stage(0.85 + 0.14 * done / work[-1])
            progress = threads.progress and Progress(threads.progress)
            workers = min(route.workers, threads.workers)
            with ThreadPool(workers, progress, threads.dispatcher) as pool:
                Z = route.complete(run.part(points, self.part_bytes, pool)).Z
            run.merges.add_tree(Z, points)
        return Units(run.request.height_exponent)  # which the parts have undone already

    def _find_components(self, run: Run) -> Array | None:
        """A label for each point, or None as soon as one component holds too many."""
        n, threads = len(run.spec.points), run.threads
        # A pair's first distance grows with the sizes, so the smallest gives the widest radius.
        smallest = 1 if run.sizes is None else run.sizes.min()
        radius = run.stop_at(UNSCALED) / smallest**run.request.method.size_power
        scan, cost, radii = self._scan(run, radius, shuffled := shuffle(n))
        side = block_size(n, min(self.block, math.isqrt(4 * LONGEST_TASK // cost) + 1))
        blocks = (np.sort(shuffled[start : start + side]) for start in range(0, n, side))
        sides = [Side(block, radii[block]) for block in blocks]
        components, seen, done = Components(n), 0, 0
        threads.stage(0.8)
        # The first blocks meet each other first, so that a giant shows early.
        while seen < len(sides):
            stop = min(seen + seen // 4 + 1, len(sides))
            tiles, count = _tiles(sides, seen, stop), math.comb(stop + 1, 2) - done
            for found in threads.stream(scan, tiles, count, side * side * cost, _TILES_AT_A_TIME):
                for edges in found:
                    components.join(edges)
                threads.report((done := done + len(found)) / math.comb(len(sides) + 1, 2))
            # Late in the pass, even a large component costs less than starting again.
            share = max(self.largest_share, _LATE * stop / len(sides))
            if components.largest > share * min(stop * side, n):
                return None
            seen = stop
        return components.labels()

    def _scan(
        self, run: Run, radius: float, shuffled: Array
    ) -> tuple[PortableFunction[Tile, Array], int, Floats]:
        """The function of a tile, the cheap terms of a pair, and each point's radius for it."""
        spec, n = run.spec, len(shuffled)
        if is_filtered(run.request):
            radius = largest_sum(spec, radius)
            scan, cost = points_function(spec, run.threads, self.projection, shuffled, n, radius)
            return scan, cost, np.full(n, radius)
        radii = differing_bits(spec, radius)
        if radii is not None and (width := best_width(spec, radii, shuffled)):
            folded = partial(FoldedScan, width, radius)
            return PortableFunction(folded(spec), spec, folded), pair_work(spec) // 2, radii
        exact = partial(ExactScan, None)
        return PortableFunction(exact(spec), spec, exact), pair_work(spec), np.full(n, radius)


def _tiles(sides: list[Side], start: int, stop: int) -> Iterator[Tile]:
    """Those that pair each block from `start` to `stop` with itself and the blocks before it."""
    for j in range(start, stop):
        yield from (Tile(sides[i], sides[j], COMPONENTS, ROUGH) for i in range(j + 1))


def _small_tree(run: Run, parts: list[Array], index: int, worker: int) -> Floats:
    return _SMALL.complete(run.part(parts[index], 1 << 62, ALONE)).Z

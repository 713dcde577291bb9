"""member_median in many columns, by scans through the filter."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..._core.algorithms import priority_queue
from ..._core.base.spin_pool import SpinPool
from ..._core.distances.points import Points
from ..._core.formulas.metrics import Finish
from ..._core.stores.tiles.bounds import FilterBounds
from ..._core.stores.tiles.median_scan_store import MedianCentres, MedianScanStore
from ..._core.stores.tiles.neighbour_lists import NeighbourLists, capacity_for
from ..._distances.metrics.magnitudes import filter_frame
from ..._distances.spec import DistanceSpec
from ..._plan.request import Request
from ..._plan.run import Run, Units
from ..._plan.strategy import Strategy
from ..pooled_finish import worker_memory
from ..rescaling import Rescaled
from .passes import SHARP, Passes, Scan, pass_bytes, shuffle
from .projection import Projection
from .scans import filtered_side, points_bytes, points_function

_TRADE = 1 / 48  # of `FilterBounds.use_sketch`
_MOST_SPINNING = 12  # threads
_BYTES_PER_POINT = 560
# The points and their heaps, the medians of half as many clusters, and the filter's rows.
_BYTES_PER_VALUE = 8 + 32 + 8 + 5


@dataclass(frozen=True, slots=True)
class MedianScans(Strategy):
    """Quadratic time in linear memory. One pass over tiles lists the points' neighbours."""

    needs_distinct_rows = True

    neighbours: int = 16
    block: int = 2048  # points along one side of a tile
    memos: int = 64
    projection: Projection = Projection()

    def applies(self, request: Request) -> bool:
        return request.method.has_median_centres

    def memory(self, request: Request, n: int, workers: int) -> int:
        features: int = request.data.shape[1]
        side = min(filtered_side(self.block, features), n)
        listing = 16 * n * features + points_bytes(n, features, side, self.projection, workers)
        listing += pass_bytes(n, side, self.neighbours, 0, workers)
        merging = n * (_BYTES_PER_VALUE * features + 8 * self.memos + 128) + workers * 96 * features
        held = n * (_BYTES_PER_POINT + 16 * capacity_for(self.neighbours)) + (1 << 20)
        return request.input_memory(n, workers) + held + max(listing, merging)

    def worker_memory(self, request: Request) -> int:
        n, features = request.n, int(request.data.shape[1])
        return worker_memory(request) + 16 * n * features + self.projection.memory(n, features)

    def cost(self, request: Request, n: int, dims: int) -> float:
        return 60 * dims + n * (3 + dims / 40)

    def describe(self, request: Request) -> str:
        return f"{request.algorithm.name} on filtered scans of medians"

    def run(self, run: Run, fallback: Strategy | None) -> Units:
        threads, rescaled = run.threads, Rescaled(run)
        run.stop_at(rescaled.units(True))
        # In a shuffled order, a scan soon meets a near cluster, which rules out most others.
        shuffled = shuffle(len(rescaled.spec.points))
        run.merges.renumber(shuffled)
        points = rescaled.spec.points.take(shuffled).dense()
        sizes = np.ones(len(points)) if run.sizes is None else run.sizes[shuffled]
        rescaled.spec = replace(rescaled.spec, points=Points(points))
        spec = replace(rescaled.spec, finish=Finish.SUM)
        threads.stage(0.2)
        lists = self._neighbours(run, spec)
        threads.stage(0.99)
        pool = SpinPool(min(threads.workers, _MOST_SPINNING))
        bounds = FilterBounds(
            MedianCentres(points, sizes, pool), *filter_frame(spec), True, threads
        )
        if self.projection.is_integer(bounds.features):
            bounds.use_sketch(None, _TRADE)
            bounds.update_sketches(threads)
        store = MedianScanStore(bounds, lists, self.memos, pool.n)
        with threads.serving(pool):
            priority_queue.run(store, run.merges)
        return rescaled.checked(True)

    def _neighbours(self, run: Run, spec: DistanceSpec) -> NeighbourLists:
        order, side = np.arange(len(spec.points)), filtered_side(self.block, spec.points.features)
        lists = NeighbourLists(len(order), self.neighbours)
        scan, cost = points_function(
            spec, run.threads, self.projection, order, self.neighbours, math.inf
        )
        Passes(Scan(scan, cost, side, side), lists, run.threads, SHARP).all_pairs(order)
        return lists

"""The two functions that find a tile's near pairs."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..._core.formulas.linkages import Linkage
from ..._core.stores.anchored_centres import AnchoredCentres
from ..._core.stores.partition import Partition
from ..._core.stores.tiles.bounds import FilterBounds
from ..._core.stores.tiles.exact_scan import ExactTileScan
from ..._core.stores.tiles.filtered_scan import scan_tile
from ..._distances.fill import UndefinedDistance
from ..._distances.metrics.magnitudes import filter_frame
from ..._distances.spec import DistanceSpec
from ..._inputs.arrays import Array, Floats
from ..._runtime.portable import PortableFunction
from ..._runtime.thread_pool import ALONE, LONGEST_TASK, ThreadPool
from .clumps import Clumps, clumps_bytes, find_clumps
from .passes import Tile
from .projection import Projection, Sketch

_NO_SKETCH = Sketch()
_BYTES_PER_POINT = 240


class FilteredScan:
    """From lower bounds on the distances of the clusters' centres."""

    def __init__(
        self,
        sizes: Floats,
        formula: int,
        stored_from: int,
        keeps_rows: bool,
        spec: DistanceSpec,
        threads: ThreadPool = ALONE,
        sketch: Sketch = _NO_SKETCH,
        clumps: Clumps | None = None,
        may_clamp: bool = True,
    ) -> None:
        centres = AnchoredCentres(spec.points, Partition(sizes, formula), stored_from)
        self.bounds = FilterBounds(centres, *filter_frame(spec, may_clamp), keeps_rows, threads)
        self.threads, self.clumps = threads, clumps
        self.use(sketch)

    def use(self, sketch: Sketch) -> None:
        if sketch.basis is not None or sketch.trade:
            self.bounds.use_sketch(*sketch)
            self.bounds.update_sketches(self.threads)

    def repeat_merges(self, pairs: Array) -> None:
        self.bounds.repeat_merges(pairs)
        self.bounds.update_sketches(self.threads)

    def __call__(self, tile: Tile) -> Array:
        return scan_tile(self.bounds, self.clumps, self.threads, tile)


def filtered_side(most: int, features: int) -> int:
    """The side of a filtered tile, which is shorter where rows are so wide that a task is long."""
    return min(most, math.isqrt(8 * LONGEST_TASK // features) + 1)


def filtered_function(
    build: partial[FilteredScan], spec: DistanceSpec, threads: ThreadPool,
    projection: Projection | None, shuffled: Array, neighbours: int, radius: float,
    finds_clumps: bool = True,
) -> tuple[FilteredScan, PortableFunction[Tile, Array], int]:  # fmt: skip
    """The scan with the clumps and sketches that pay, its portable form, and a pair's cost."""
    scan, sketch = build(spec, threads), _NO_SKETCH
    bounds = scan.bounds
    is_integer = projection is not None and projection.is_integer(bounds.features)
    clumps = find_clumps(bounds, spec, shuffled, is_integer, threads) if finds_clumps else None
    scan.clumps = clumps
    if projection is not None:
        if clumps and (rest := shuffled[clumps.labels[shuffled] == 0]).size > len(shuffled) // 5:
            shuffled = rest  # whose neighbours the sketch has to tell apart
        scan.use(sketch := projection.choose(bounds, shuffled, neighbours, radius, threads))
    build = partial(build, sketch=sketch, clumps=clumps)
    return scan, PortableFunction(scan, spec, build, bounds.partition), sketch.cost(bounds.features)


def scan_of_points(n: int, keeps_rows: bool) -> partial[FilteredScan]:
    """Builds the scan of so many points that never merge."""
    return partial(FilteredScan, np.ones(n), Linkage.SINGLE, n + 1, keeps_rows)


def points_function(
    spec: DistanceSpec, threads: ThreadPool, projection: Projection, shuffled: Array,
    neighbours: int, radius: float,
) -> tuple[PortableFunction[Tile, Array], int]:  # fmt: skip
    """The same for points that never merge, of which only the sketches are kept."""
    build = scan_of_points(len(spec.points), keeps_rows=False)
    return filtered_function(build, spec, threads, projection, shuffled, neighbours, radius)[1:]


def points_bytes(n: int, features: int, side: int, projection: Projection, workers: int) -> int:
    """A bound on that function's memory, with tiles of this side at work."""
    tiles = workers * (2 * side * (4 * features + 64) + 1100 * features)
    tiles = max(tiles + 8 * n, clumps_bytes(n, features, workers))
    return tiles + n * _BYTES_PER_POINT + projection.memory(n, features)


@dataclass(slots=True)
class ExactScan:
    """From the distances of points, under any metric."""

    ward_sizes: Floats | None
    spec: DistanceSpec

    def __call__(self, tile: Tile) -> Array:
        found, fault = ExactTileScan(self.spec, tile, self.ward_sizes).scan()
        if fault:
            raise UndefinedDistance(*fault)
        return found

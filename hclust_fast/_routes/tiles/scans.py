"""The two functions that find a tile's near pairs."""

import math
from dataclasses import dataclass
from functools import partial

from ..._core.stores.anchored_centres import AnchoredCentres
from ..._core.stores.partition import Partition
from ..._core.stores.tiles.bounds import FilterBounds
from ..._core.stores.tiles.exact_scan import ExactTileScan
from ..._core.stores.tiles.filtered_scan import scan_tile
from ..._distances.fill import UndefinedDistance
from ..._distances.metrics.magnitudes import middle
from ..._distances.spec import DistanceSpec
from ..._inputs.arrays import Array, Floats
from ..._runtime.portable import PortableFunction
from ..._runtime.thread_pool import ALONE, ThreadPool
from .passes import Tile
from .projection import Projection

_LONGEST_ROW = 40  # the power of two that the filter's rows are scaled to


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
        basis: Array | None = None,
        is_integer: bool = False,
    ) -> None:
        points, centre, lengths = spec.points, spec.centre, spec.point_terms
        if centre is None or lengths is None:
            lengths = points.squared_lengths(centre := middle(points))
        exponent = min(_LONGEST_ROW - math.frexp(math.sqrt(lengths.max()))[1], 480)
        centres = AnchoredCentres(points, Partition(sizes, formula), stored_from)
        self.bounds, self.threads = (
            FilterBounds(centres, centre, 2.0**exponent, keeps_rows, threads),
            threads,
        )
        self.sketch(basis, is_integer)

    def sketch(self, basis: Array | None, is_integer: bool) -> None:
        if basis is not None or is_integer:
            self.bounds.use_sketch(basis, is_integer)
            self.bounds.update_sketches(self.threads)

    def repeat_merges(self, pairs: Array) -> None:
        self.bounds.repeat_merges(pairs)
        self.bounds.update_sketches(self.threads)

    def __call__(self, tile: Tile) -> Array:
        return scan_tile(self.bounds, self.threads, tile)


def filtered_function(
    build: partial[FilteredScan], spec: DistanceSpec, threads: ThreadPool,
    projection: Projection | None, shuffled: Array, neighbours: int, radius: float,
) -> tuple[FilterBounds, PortableFunction[Tile, Array], int]:  # fmt: skip
    """The filter, its scan with the sketches that pay, and the cheap terms that a pair costs."""
    scan, basis, is_integer = build(spec, threads), None, False
    bounds = scan.bounds
    if projection is not None:
        basis = projection.find_basis(bounds, shuffled, neighbours, radius)
        scan.sketch(basis, is_integer := projection.is_integer(bounds.features))
    build = partial(build, basis=basis, is_integer=is_integer)
    cost = min(bounds.features if basis is None else 3 * len(basis) + 3, bounds.features) // 5 + 3
    return bounds, PortableFunction(scan, spec, build, bounds.partition), cost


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

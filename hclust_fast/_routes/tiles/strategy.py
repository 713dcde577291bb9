"""Clusters points through lists of neighbours that passes over tiles fill, without their matrix."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..._core.algorithms.merge_log import MergeLog
from ..._core.distances.pairwise import Distances
from ..._core.formulas.metrics import Finish
from ..._core.stores.partition import Partition
from ..._core.stores.tiles.bounds import FilterBounds
from ..._core.stores.tiles.neighbour_lists import NeighbourLists
from ..._core.tools.nearest import FullSearch
from ..._distances.fill import pair_work
from ..._distances.spec import DistanceSpec
from ..._inputs.arrays import Array, Floats
from ..._inputs.methods import SINGLE, WARD, Method
from ..._plan.memory import STRIP_OVER_BLOCK
from ..._plan.strategy import Route, Tiling
from ..._runtime.portable import PortableFunction
from ..._runtime.thread_pool import LONGEST_TASK, ThreadPool
from ..pooled_finish import finish_on_matrix
from .merging import ListMerging
from .passes import Passes, shuffle
from .projection import find_basis
from .scans import ExactScan, FilteredScan
from .spanning import span

_HUB_SAMPLE = 128


def gives_sums(method: Method, tiling: Tiling) -> bool:
    """Whether the heights are sums of terms, without the metric's finish."""
    return method.is_geometric or (tiling.is_filtered and not tiling.has_members)


def has_hubs(spec: DistanceSpec) -> bool:
    """Whether a few points are the nearest to most others, which soon empties every list."""
    sample = spec.take(shuffle(len(spec.points))[: 2 * _HUB_SAMPLE])
    nearest, _ = FullSearch(sample).nearest(len(sample.points) // 2)
    return len(np.unique(nearest)) < len(nearest) // 4


@dataclass(slots=True)
class TileRoute:
    spec: DistanceSpec
    method: Method
    route: Route
    tiling: Tiling
    merges: MergeLog
    threads: ThreadPool

    def run(self, sizes: Floats | None) -> None:
        count = len(self.spec.points)
        sizes = np.ones(count) if sizes is None else sizes
        shuffled = shuffle(count)
        if self.method.is_geometric:
            self.spec = replace(self.spec, finish=Finish.SUM, error_bounds=None)
        if self.tiling.is_filtered:
            bounds, passes = self._filtered_passes(sizes, shuffled)
        else:
            bounds, passes = None, self._exact_passes(sizes)
        partition = bounds.partition if bounds else Partition(sizes, self.method.formula)
        self.threads.stage(0.3 if self.tiling.has_members else 0.6)
        passes.all_pairs(shuffled)
        self.threads.stage(0.4 if self.route.largest_matrix and self.tiling.has_members else 0.99)
        merging = ListMerging(self.method, self.tiling, shuffled, self.merges, self.threads)
        if self.method is SINGLE:
            span(bounds, passes, shuffled, self.merges)
        elif bounds and not self.tiling.has_members:
            merging.on_centres(bounds, passes)
        else:
            lists = passes.lists
            if bounds:
                lists.finish(Distances(self.spec))
            del bounds, passes  # the matrix that follows may need their memory
            merging.on_members(self.spec, partition, lists, max(self.route.largest_matrix, 1))
            del lists
            if partition.alive > 1:
                self._finish(partition)

    def _filtered_passes(self, sizes: Floats, shuffled: Array) -> tuple[FilterBounds, Passes]:
        tiling = self.tiling
        has_centres = not (tiling.has_members or self.method is SINGLE)
        stored_from = tiling.stored_from if has_centres else len(sizes) + 1
        build = partial(FilteredScan, sizes, self.method.formula, stored_from, tiling.keeps_rows)
        scan = build(self.spec, self.threads)
        bounds, basis = scan.bounds, None
        if bounds.rows is not None:
            basis = find_basis(bounds.rows, bounds.features, shuffled, tiling.neighbours)
        scan.sketch(basis)
        work = PortableFunction(scan, self.spec, partial(build, basis=basis), bounds.partition)
        cost = min(3 * bounds.sketch_features or bounds.features, bounds.features) // 5 + 3
        block = min(tiling.block, math.isqrt(8 * LONGEST_TASK // bounds.features) + 1)
        strip = block * (STRIP_OVER_BLOCK if tiling.keeps_rows else 1)
        lists = NeighbourLists(len(sizes), tiling.neighbours)
        return bounds, Passes(work, lists, block, strip, cost, self.threads)

    def _exact_passes(self, sizes: Floats) -> Passes:
        work = PortableFunction.of(
            self.spec, partial(ExactScan, sizes if self.method is WARD else None)
        )
        cost = pair_work(self.spec)
        block = min(self.tiling.block, math.isqrt(LONGEST_TASK // cost) + 1)
        lists = NeighbourLists(len(sizes), self.tiling.neighbours)
        return Passes(work, lists, block, block, cost, self.threads)

    def _finish(self, partition: Partition) -> None:
        owners, shares = partition.by_point()
        order = np.argsort(owners, kind="stable")
        alive, starts = np.unique(owners[order], return_index=True)
        self.merges.renumber(alive)
        finish_on_matrix(
            self.spec, order, shares[order], np.append(starts, len(order)), partition.sizes(),
            self.method, self.route, self.merges, self.threads,
        )  # fmt: skip

"""Clusters points through lists of neighbours that passes over tiles fill, without their matrix."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from ..._core.algorithms.merge_log import MergeLog
from ..._core.distances.pairwise import Distances
from ..._core.formulas.linkages import Pooling
from ..._core.formulas.metrics import Finish
from ..._core.stores.partition import Partition
from ..._core.stores.tiles.bounds import FilterBounds
from ..._core.stores.tiles.neighbour_lists import NeighbourLists, capacity_for
from ..._core.tools.nearest import FullSearch
from ..._distances.fill import pair_work
from ..._distances.memory import is_thin_product, sparse_memory
from ..._distances.spec import DistanceSpec
from ..._inputs.arrays import Array, Floats
from ..._inputs.sparse import is_sparse
from ..._plan import costs
from ..._plan.request import Request
from ..._plan.run import Run, Units
from ..._plan.strategy import Strategy
from ..._runtime.portable import PortableFunction
from ..._runtime.thread_pool import LONGEST_TASK
from ..pooled_finish import BYTES_PER_POINT, PooledFinish, worker_memory
from ..rescaling import Rescaled
from .clumps import clumps_bytes
from .farthest import FarthestFinish
from .memos import INDEX_BYTES_PER_POINT, memo_bytes
from .merging import ListMerging, Renewal, Stalled
from .passes import EXACT, SHARP, SMALLEST_BLOCK, Passes, Scan, pass_bytes, shuffle
from .projection import Projection
from .scans import ExactScan, FilteredScan, filtered_function, filtered_side
from .spanning import span, spanning_bytes
from .sparse_centres import sparse_centres

_HUB_SAMPLE = 128
_STRIP_OVER_BLOCK = 8
_BYTES_PER_LISTED_POINT = 440


def is_filtered(request: Request) -> bool:
    """Whether a product of rounded rows bounds the distances, so that few need computing."""
    metric = request.builtin
    return metric is not None and metric.is_product and not is_thin_product(request.data, metric)


def has_members(request: Request) -> bool:
    """Whether the distance of two clusters is pooled from their members' pairs."""
    return not request.method.is_spanning and (request.compares_members or not is_filtered(request))


def _has_centres(request: Request) -> bool:
    return not (request.method.is_spanning or has_members(request))


@dataclass(frozen=True, slots=True)
class Tiles(Strategy):
    """Quadratic time in linear memory, in any number of columns and under any built-in metric."""

    hands_over_if = "the rows have hubs"
    needs_distinct_rows = True

    neighbours: int | None = None  # listed for each cluster; None leaves it to the algorithm
    block: int = 2048  # clusters along one side of a tile
    keeps_rows: bool = True  # those of the filter and their sketches, or an index of sparse ones
    clump_block: int = 1024  # the side that a tile with clumps should have; 0 to look for none
    stored_from: int = 2  # members, for a centre to be stored
    memos: int = 512
    projection: Projection = Projection()
    renewal: Renewal = Renewal()
    finish: PooledFinish = PooledFinish()
    farthest: FarthestFinish | None = FarthestFinish()  # None, once fitted, where it is of no use

    def applies(self, request: Request) -> bool:
        is_served = request.pools_points and not request.method.has_median_centres
        return is_served and request.links is None and not request.keeps_ties

    def _takes_centres(self, request: Request) -> bool:
        """Whether sparse rows give way to their clusters' centres, after each pass."""
        return self.keeps_rows and bool(request.method.size_power) and not is_filtered(request)

    def _wanted(self, request: Request) -> int:
        if self._takes_centres(request):
            return self.neighbours or costs.NEIGHBOURS_OF_SPARSE_CENTRES
        if has_members(request) and request.algorithm is costs.CHAIN:
            return self.neighbours or costs.neighbours_of_members(request.n)
        return self.neighbours or request.algorithm.tile_neighbours

    def _held_memory(self, request: Request, n: int, workers: int) -> int:
        """The bytes that last from the first pass to the end of the finish."""
        return n * BYTES_PER_POINT + request.input_memory(n, workers) + (1 << 20)

    def _filter_memory(self, request: Request, n: int) -> int:
        features: int = request.data.shape[1]
        total = n // self.stored_from * 8 * features if _has_centres(request) else 0
        if is_filtered(request) and self.keeps_rows:
            total += n * (4 * features + 64) + self.projection.memory(n, features)
        return total

    def memory(self, request: Request, n: int, workers: int) -> int:
        features, wanted = request.data.shape[1], self._wanted(request)
        own_rows = (4 * features + 96) * is_filtered(request)
        if request.method.is_spanning:
            total = spanning_bytes(n, self.block, own_rows, workers)
        else:
            sides = {SMALLEST_BLOCK, self.clump_block * is_filtered(request)} - {0}
            total = max(
                pass_bytes(n, self.block, wanted, own_rows, workers, side) for side in sides
            )
            total += n * (16 * capacity_for(wanted) + 16 * workers)
        if self.clump_block and is_filtered(request):
            total = max(total, clumps_bytes(n, features, workers))
        total += n * _BYTES_PER_LISTED_POINT
        if self.keeps_rows and has_members(request) and is_sparse(request.data):
            # The memos' index; and two generations of centres, of which a tile may hold most.
            copies = 1 + (2 + workers) * self._takes_centres(request)
            total += copies * sparse_memory(request.data, n) + n * INDEX_BYTES_PER_POINT
        total += self._filter_memory(request, n) + workers * 400 * features * is_filtered(request)
        if has_members(request):
            total += memo_bytes(n, features, self.memos, workers)
        finish = self.finish.memory(request, workers)
        if self.farthest and self.finish.clusters:
            finish += self.farthest.memory(n, features, self.finish, workers)
        return self._held_memory(request, n, workers) + max(int(total), finish)

    def _economies(self, request: Request) -> Iterator[Self]:
        """The settings from the fastest to the leanest."""
        wanted, block, memos, tiles = self._wanted(request), self.block, self.memos, self
        least_block = min(block // 4, (1 << 19) // request.data.shape[1] + 16)
        for economy in (
            {},
            {"stored_from": 4, "memos": memos // 2},
            {"stored_from": 8, "memos": memos // 4, "block": block // 2},
            {"keeps_rows": False, "stored_from": 4, "memos": memos // 8},
            {"stored_from": 8, "neighbours": min(wanted, 48), "clump_block": SMALLEST_BLOCK},
            {"stored_from": 16, "block": block // 4, "neighbours": min(wanted, 24), "memos": 32},
            {"stored_from": 32, "block": least_block, "neighbours": min(wanted, 12), "memos": 16},
            {"clump_block": 0},
        ):
            yield (tiles := replace(tiles, **economy))

    def leanest(self, request: Request) -> Self:
        return list(self._economies(request))[-1]

    def fit(self, request: Request, limit: int, fallbacks: Sequence[Strategy]) -> Self | None:
        n = request.n
        if (least := self.leanest(request).memory(request, n, 1)) > limit:
            return None
        room = least + costs.SHARE_OF_SLACK * (limit - least)
        tiles = next(
            each for each in self._economies(request) if each.memory(request, n, 1) <= room
        )
        if not has_members(request) or request.method.is_geometric:
            return replace(tiles, farthest=None)
        room = int(costs.SHARE_OF_SLACK * (limit - self._held_memory(request, n, 1)))
        finish, features = self.finish.fit(request, room), request.data.shape[1]
        is_farthest = request.method.pooling is Pooling.MAXIMUM and is_filtered(request)
        if self.farthest and is_farthest and self.farthest.suits(features):
            needed = self.farthest.memory(n, features, finish, 1)
            if needed < room // 2:
                return replace(tiles, finish=self.finish.fit(request, room - needed))
        return replace(tiles, finish=finish, farthest=None)

    def worker_memory(self, request: Request) -> int:
        return worker_memory(request) + self._filter_memory(request, request.n)

    def cost(self, request: Request, n: int, dims: int) -> float:
        if request.compares_members:
            return costs.TILES_OF_MEMBERS_PER_POINT + n * (costs.pair_cost(dims, True) + 0.5)
        per_pair = (dims + 12) / 150 if is_filtered(request) else costs.pair_cost(dims, False) / 2
        return request.algorithm.tiles_per_point + n * per_pair

    def describe(self, request: Request) -> str:
        kind = "filtered" if is_filtered(request) else "exact"
        words = f"{request.algorithm.name_in_rounds} on {kind} tiles"
        if not request.method.is_spanning:
            words += " of members" if has_members(request) else " of centres"
        return f"{words}, then a matrix of the last clusters" if request.compares_members else words

    def run(self, run: Run, fallback: Strategy | None) -> Units | None:
        request, method, threads = run.request, run.request.method, run.threads
        spec = (rescaled := Rescaled(run)).spec
        shuffled = shuffle(len(spec.points))
        if fallback is not None and _has_hubs(spec, shuffled):
            return None
        sizes = np.ones(len(shuffled)) if run.sizes is None else run.sizes
        if method.is_geometric:
            spec = replace(spec, finish=Finish.SUM, error_bounds=None)
        are_sums = method.is_geometric or (is_filtered(request) and not has_members(request))
        if method.is_spanning:
            span(self._scan(run, spec, sizes, shuffled, math.inf)[1], shuffled, run.merges, threads)
            return rescaled.checked(are_sums)
        # Lists start at the height, in the units of their scan, which need not be the log's.
        widest = _just_above(run.stop_at(rescaled.units(are_sums or is_filtered(request))))
        run.stop_at(rescaled.units(are_sums))
        share, before = 1.0, run.merges.count
        try:
            while left := self._merge(run, spec, sizes, widest, share, fallback is not None):
                spec, sizes = left
                share = len(sizes) / len(shuffled)
        except Stalled:
            run.merges.count = before
            return None
        return rescaled.checked(are_sums)

    def _merge(
        self, run: Run, spec: DistanceSpec, sizes: Floats, widest: float, share: float,
        may_hand_over: bool,
    ) -> tuple[DistanceSpec, Floats] | None:  # fmt: skip
        """Make all the merges, or give sparse centres and their sizes to start again from.

        `share` is what is left of the call's progress.
        """
        request, threads, shuffled = run.request, run.threads, shuffle(len(sizes))
        bounds, scan = self._scan(run, spec, sizes, shuffled, widest)
        lists = NeighbourLists(len(sizes), self._wanted(request))
        lists.widest = widest
        may_be_rough = request.method.is_reducible and not has_members(request)
        passes = Passes(scan, lists, threads, SHARP if bounds else EXACT, may_be_rough)
        threads.stage(1 - share * (0.7 if has_members(request) else 0.4))
        passes.all_pairs(shuffled)
        merging = ListMerging(run, self.renewal, shuffled)
        if bounds and _has_centres(request):
            threads.stage(0.99)
            merging.on_centres(
                bounds, passes, self.keeps_rows, may_hand_over and widest == math.inf
            )
            return None
        partition = bounds.partition if bounds else Partition(sizes, request.method.formula)
        if bounds:
            lists.finish(Distances(spec))
            lists.widest = _just_above(run.merges.max_height)
        del bounds, passes, scan  # the matrix that follows may need their memory
        threads.stage(1 - share * 0.65)
        store = merging.in_rounds_on_members(spec, partition, lists, self.memos)
        may_restart = self._takes_centres(request) and run.data.is_moderate and spec.is_thin
        while (
            partition.alive > (most := max(self.finish.clusters, 1)) and not run.merges.is_stopped
        ):
            if may_restart and (centres := sparse_centres(spec, partition, lists, threads)):
                run.merges.renumber(np.flatnonzero(partition.is_alive))
                return centres, partition.sizes()
            store.stop_at = partition.alive // 2 if may_restart else most
            threads.stage(0.4 if self.finish.clusters else 0.99)
            merging.in_order_on_members(store, spec, self.memos, self.keeps_rows)
        del lists, store
        self._finish(run, spec, partition)
        return None

    def _finish(self, run: Run, spec: DistanceSpec, partition: Partition) -> None:
        """On a matrix of the clusters that are left: of bounds while they serve, and then exact."""
        merges, (owners, shares) = run.merges, partition.by_point()
        if partition.alive == 1 or merges.is_stopped:
            return
        owners, order, starts = _by_cluster(owners, merges)
        sizes, widest = partition.sizes(), _just_above(merges.max_height)
        if self.farthest and (
            left := self.farthest.run(run, spec, order, starts, sizes, self.finish, widest)
        ):
            if left.alive == 1 or merges.is_stopped:
                return
            _, order, starts = _by_cluster(left.by_point()[0][owners], merges)
            sizes = left.sizes()
        self.finish.run(run, spec, order, shares[order], starts, sizes)

    def _scan(
        self, run: Run, spec: DistanceSpec, sizes: Floats, shuffled: Array, widest: float
    ) -> tuple[FilterBounds | None, Scan]:
        request = run.request
        if not is_filtered(request):
            exact = partial(ExactScan, sizes if request.method.size_power else None)
            block = min(self.block, math.isqrt(LONGEST_TASK // (cost := pair_work(spec))) + 1)
            return None, Scan(PortableFunction(exact(spec), spec, exact), cost, block, block)
        stored_from = self.stored_from if _has_centres(request) else len(sizes) + 1
        build = partial(FilteredScan, sizes, request.method.formula, stored_from, self.keeps_rows)
        projection = self.projection if self.keeps_rows else None
        scan, function, cost = filtered_function(
            build, spec, run.threads, projection, shuffled, self._wanted(request), widest,
            self.clump_block > 0,
        )  # fmt: skip
        block = filtered_side(self.block, scan.bounds.features)
        if scan.clumps:
            return scan.bounds, Scan(function, cost, block, block, self.clump_block)
        strip = block * (_STRIP_OVER_BLOCK if self.keeps_rows else 1)
        return scan.bounds, Scan(function, cost, block, strip)


def _by_cluster(owners: Array, merges: MergeLog) -> tuple[Array, Array, Array]:
    """Number the clusters afresh. Gives each point's, the points by cluster, and their starts."""
    alive, owners = np.unique(owners, return_inverse=True)
    merges.renumber(alive)
    return owners, np.argsort(owners, kind="stable"), np.append(0, np.bincount(owners).cumsum())


def _just_above(height: float) -> float:
    """A radius that proves, despite rounding, that an empty list has nothing within the height."""
    return height * (1 + 1e-9) + 1e-300


def _has_hubs(spec: DistanceSpec, shuffled: Array) -> bool:
    """Whether a few points are the nearest to most others, which soon empties every list."""
    sample = spec.take(shuffled[: 2 * _HUB_SAMPLE])
    nearest, _ = FullSearch(sample).nearest(len(sample.points) // 2)
    return len(np.unique(nearest)) < len(nearest) // 4

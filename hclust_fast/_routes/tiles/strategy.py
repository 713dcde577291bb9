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
from ..._distances.memory import is_thin_product
from ..._distances.spec import DistanceSpec
from ..._inputs.arrays import Array, Floats
from ..._plan import costs
from ..._plan.request import Request
from ..._plan.run import Run, Units
from ..._plan.strategy import Strategy
from ..._runtime.portable import PortableFunction
from ..._runtime.thread_pool import LONGEST_TASK
from ..pooled_finish import BYTES_PER_POINT, PooledFinish, worker_memory
from ..rescaling import Rescaled
from .farthest import FarthestFinish
from .memos import memo_bytes
from .merging import ListMerging, Renewal
from .passes import EXACT, SHARP, Passes, pass_bytes, shuffle
from .projection import Projection
from .scans import ExactScan, FilteredScan, filtered_function
from .spanning import span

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
    keeps_rows: bool = True  # those of the filter, and perhaps their projections
    stored_from: int = 2  # members, for a centre to be stored
    memos: int = 512
    projection: Projection = Projection()
    renewal: Renewal = Renewal()
    finish: PooledFinish = PooledFinish()
    farthest: FarthestFinish | None = FarthestFinish()  # None, once fitted, where it is of no use

    def applies(self, request: Request) -> bool:
        is_served = request.pools_points and not request.method.has_median_centres
        return is_served and request.links is None and not request.keeps_ties

    def _wanted(self, request: Request) -> int:
        if has_members(request) and request.algorithm is costs.CHAIN:
            return self.neighbours or costs.NEIGHBOURS_OF_MEMBERS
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
        lists = 16 * capacity_for(wanted) * (3 if request.method.is_spanning else 1)
        total = n * (_BYTES_PER_LISTED_POINT + lists + 16 * workers)
        own_rows = 4 * features + 64 if is_filtered(request) and not self.keeps_rows else 0
        total += pass_bytes(n, self.block, wanted, own_rows, workers)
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
            {"stored_from": 8, "neighbours": min(wanted, 48)},
            {"stored_from": 16, "block": block // 4, "neighbours": min(wanted, 24), "memos": 32},
            {"stored_from": 32, "block": least_block, "neighbours": min(wanted, 12), "memos": 16},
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
        return request.algorithm.tiles_per_point + n * (dims + 12) / 150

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
        lists = NeighbourLists(len(sizes), self._wanted(request))
        are_sums = method.is_geometric or (is_filtered(request) and not has_members(request))
        if not method.is_spanning:
            # Lists start at the height, in the units of their scan, which need not be the log's.
            lists.widest = _just_above(
                run.stop_at(rescaled.units(are_sums or is_filtered(request)))
            )
            run.stop_at(rescaled.units(are_sums))
        if is_filtered(request):
            bounds, passes = self._filtered_passes(run, spec, sizes, lists, shuffled)
        else:
            bounds, passes = None, self._exact_passes(run, spec, sizes, lists)
        partition = bounds.partition if bounds else Partition(sizes, method.formula)
        threads.stage(0.3 if has_members(request) else 0.6)
        passes.all_pairs(shuffled)
        threads.stage(0.4 if self.finish.clusters else 0.99)
        merging = ListMerging(run, self.renewal, shuffled)
        if method.is_spanning:
            del lists  # which `span` replaces by shorter ones
            span(bounds, passes, shuffled, run.merges)
        elif bounds and _has_centres(request):
            merging.on_centres(bounds, passes, self.keeps_rows)
        else:
            if bounds:
                lists.finish(Distances(spec))
                lists.widest = _just_above(run.merges.max_height)
            del bounds, passes  # the matrix that follows may need their memory
            merging.on_members(spec, partition, lists, self.memos, max(self.finish.clusters, 1))
            del lists
            self._finish(run, spec, partition)
        return rescaled.checked(are_sums)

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

    def _filtered_passes(
        self, run: Run, spec: DistanceSpec, sizes: Floats, lists: NeighbourLists, shuffled: Array
    ) -> tuple[FilterBounds, Passes]:
        stored_from = self.stored_from if _has_centres(run.request) else len(sizes) + 1
        build = partial(
            FilteredScan, sizes, run.request.method.formula, stored_from, self.keeps_rows
        )
        projection = self.projection if self.keeps_rows else None
        bounds, function, cost = filtered_function(
            build, spec, run.threads, projection, shuffled, lists.wanted, lists.widest
        )
        block = min(self.block, math.isqrt(8 * LONGEST_TASK // bounds.features) + 1)
        strip = block * (_STRIP_OVER_BLOCK if self.keeps_rows else 1)
        may_be_rough = run.request.method.is_reducible and not has_members(run.request)
        return bounds, Passes(function, lists, block, strip, cost, run.threads, SHARP, may_be_rough)

    def _exact_passes(
        self, run: Run, spec: DistanceSpec, sizes: Floats, lists: NeighbourLists
    ) -> Passes:
        build, cost = (
            partial(ExactScan, sizes if run.request.method.size_power else None),
            pair_work(spec),
        )
        block = min(self.block, math.isqrt(LONGEST_TASK // cost) + 1)
        return Passes(
            PortableFunction(build(spec), spec, build),
            lists,
            block,
            block,
            cost,
            run.threads,
            EXACT,
        )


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

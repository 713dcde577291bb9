"""Clusters points through lists of neighbours that passes over tiles fill, without their matrix."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from . import _tuning
from ._arrays import Array, Floats
from ._core import boruvka, chain, queue
from ._core.anchors import AnchoredCentres
from ._core.dendrogram import Merges
from ._core.distances import Distances
from ._core.listed import ListStore
from ._core.listed_centres import CentreListStore
from ._core.listed_members import MemberListStore
from ._core.listing import Listing
from ._core.lists import Lists, TileLists
from ._core.metrics import Finish
from ._core.partition import Partition
from ._core.pooling import Pooling
from ._core.rounds import Rounds
from ._core.sieve import Sieve
from ._core.sifting import sift_tile
from ._memory import MEMO_BLOCK, STRIP_OVER_BLOCK
from ._methods import AVERAGE, COMPLETE, SINGLE, WARD, Method
from ._metrics import middle
from ._pdist import UndefinedDistance, pair_work
from ._pooled_finish import finish_on_matrix
from ._recipe import Recipe
from ._route import Route, Tiling
from ._sketch import find_basis
from ._team import Team
from ._tile_passes import Passes, Tile, shuffle

_LONGEST_ROW = 40  # the power of two that the filter's rows are scaled to
_QUERIES_PER_SCAN = 32
_LONGEST_TASK = 1 << 29  # cheap terms


def gives_sums(method: Method, tiling: Tiling) -> bool:
    """Whether the heights are sums of terms, without the metric's finish."""
    return method.is_geometric or (tiling.is_filtered and not tiling.has_members)


@dataclass(slots=True)
class TileRoute:
    recipe: Recipe
    method: Method
    route: Route
    tiling: Tiling
    merges: Merges
    team: Team
    shuffled: Array = field(init=False)

    def run(self, sizes: Floats | None) -> None:
        count = len(self.recipe.points)
        sizes = np.ones(count) if sizes is None else sizes
        self.shuffled = shuffle(count)
        if self.method.is_geometric:
            self.recipe = replace(self.recipe, finish=Finish.SUM, doubts=None)
        partition = Partition(sizes, self.method.formula)
        sieve = self._sieve(partition) if self.tiling.is_filtered else None
        passes = self._passes(sieve, sizes)
        self.team.stage(0.3 if self.tiling.has_members else 0.6)
        passes.all_pairs(self.shuffled)
        self.team.stage(0.4 if self.route.largest_matrix and self.tiling.has_members else 0.99)
        if self.method is SINGLE:
            self._span(sieve, passes)
        elif sieve and not self.tiling.has_members:
            self._merge_centres(sieve, passes)
        else:
            lists = passes.lists
            if sieve:
                lists.finish(Distances(self.recipe))
            del sieve, passes
            self._merge_members(partition, lists)
            del lists
            if partition.alive > 1:
                self._finish(partition)

    def _sieve(self, partition: Partition) -> Sieve:
        points, centre, lengths = self.recipe.points, self.recipe.centre, self.recipe.owns
        if centre is None or lengths is None:
            lengths = points.squared_lengths(centre := middle(points))
        exponent = min(_LONGEST_ROW - math.frexp(math.sqrt(lengths.max()))[1], 480)
        has_centres = not (self.tiling.has_members or self.method is SINGLE)
        centres = AnchoredCentres(
            points, partition, self.tiling.stored_from if has_centres else len(points) + 1
        )
        sieve = Sieve(centres, centre, 2.0**exponent, self.tiling.keeps_rows, self.team)
        if sieve.rows is not None:
            basis = find_basis(sieve.rows, points.features, self.shuffled, self.tiling.neighbours)
            if basis is not None:
                sieve.use_sketch(basis)
                sieve.update_sketches(self.team)
        return sieve

    def _passes(self, sieve: Sieve | None, sizes: Floats) -> Passes:
        lists, block = Lists(len(sizes), self.tiling.neighbours), self.tiling.block
        if sieve is None:
            work = pair_work(self.recipe)
            block = min(block, math.isqrt(_LONGEST_TASK // work) + 1)
            return Passes(partial(self._exact_scan, sizes), lists, block, block, work, self.team)
        work = (sieve.sketch_features or sieve.features) // 5 + 3
        block = min(block, math.isqrt(8 * _LONGEST_TASK // sieve.features) + 1)
        strip = block * (STRIP_OVER_BLOCK if self.tiling.keeps_rows else 1)
        return Passes(partial(sift_tile, sieve), lists, block, strip, work, self.team)

    def _exact_scan(self, sizes: Floats, tile: Tile) -> TileLists:
        found, fault = Listing(self.recipe, tile, sizes if self.method is WARD else None).scan()
        if fault:
            raise UndefinedDistance(*tile.items[list(fault)])
        return found

    def _span(self, sieve: Sieve | None, passes: Passes) -> None:
        """Boruvka on the lists. Prim's algorithm then joins the components, one tile at a time."""
        count, before = len(self.shuffled), self.merges.count
        if sieve:
            self.team.split(partial(sieve.centres.make_exact, passes.lists), count, 256)
        groups = boruvka.contract(passes.lists.as_close_pairs(), np.ones(count), self.merges)
        passes.is_careful = True
        if sieve and self.merges.count - before < 0.8 * count:  # bounds did not tell them apart
            self.merges.count = before
            passes.all_pairs(self.shuffled)
            groups = boruvka.contract(passes.lists.as_close_pairs(), np.ones(count), self.merges)
        leaders, labels = np.unique(groups.leaders(), return_inverse=True)
        passes.lists = Lists(count, 1)
        best, source = np.full(len(leaders), np.inf), np.zeros(len(leaders), np.intp)
        outside, newest = self.shuffled, int(np.bincount(labels).argmax())
        for _ in range(len(leaders) - 1):
            is_new = labels[outside] == newest
            inside, outside = outside[is_new], outside[~is_new]
            components, earlier = labels[outside], best.copy()
            start = 0
            while start < len(inside):  # a small first part gives the rest narrow radii
                stop = start + min(max(4 * start, 64), passes.largest_block)
                found = passes.nearest_in(inside[start:stop], outside, best[components])
                np.minimum.at(best, components, found)
                start = stop
            source[best < earlier] = newest
            newest = int(best.argmin())
            self.merges.add(leaders[source[newest]], leaders[newest], best[newest])
            best[newest] = np.inf
            self.team.report(1 - (len(outside) / count) ** 2)

    def _merge_centres(self, sieve: Sieve, passes: Passes) -> None:
        store = CentreListStore(sieve, passes.lists, _tuning.MOST_FRESH, self.team.workers)

        def rescan(cluster: int) -> None:
            wanted = _tuning.BATCH * (store.partition.alive // (_tuning.BATCH * 128) + 1)
            queries, is_mutual = _batch(store, cluster, min(wanted, passes.largest_block))
            sieve.update_sketches(self.team)
            while len(queries):
                passes.across(queries, self._alive(store.partition, 1.03), is_mutual)
                queries, is_mutual = store.still_stuck(queries, self.team), False
                # Only exact distances can tell so many close neighbours apart.
                passes.is_careful |= len(queries) > 0

        # A pass over all pairs is the cheapest way to renew the lists, while most need it.
        while self.method.is_reducible:
            before = store.partition.alive
            Rounds(store, self.merges, _tuning.QUERIES_ON_LISTS).run(self.team)
            if not 1 < store.partition.alive < _tuning.REPEAT_BELOW * before:
                break
            sieve.update_sketches(self.team)
            self.team.stage(1 - 0.4 * (store.partition.alive / store.size) ** 2)
            passes.all_pairs(self._alive(store.partition, 1))
        self._merge_in_order(store, rescan)

    def _alive(self, partition: Partition, excess: float) -> Array:
        """Shuffled, and with merged ones still among them up to `excess` times their number."""
        if len(self.shuffled) > excess * partition.alive:
            self.shuffled = self.shuffled[partition.is_alive[self.shuffled]]
        return self.shuffled

    def _merge_members(self, partition: Partition, lists: Lists) -> None:
        most = self.tiling.memos // 2
        store = MemberListStore(
            Distances(self.recipe), partition, lists, self.tiling.memos, _tuning.MOST_PAIRS,
            _tuning.MOST_FRESH, self.team.workers,
        )  # fmt: skip

        def rescan(cluster: int) -> None:
            queries, is_mutual = _batch(store, cluster, min(_tuning.BATCH, most))
            for start in range(0, len(queries), most):
                some = queries[start : start + most]
                self._pool_into_memos(store.memo_rows, *store.open_memos(some))
                store.list_from_memos(some, self._alive(partition, 1), is_mutual, self.team)
            store.still_stuck(queries, self.team)

        if self.method.is_reducible:
            Rounds(store, self.merges, _tuning.QUERIES_ON_LISTS).run(self.team)
        store.stop_at = max(self.route.largest_matrix, 1)
        self._merge_in_order(store, rescan)

    def _pool_into_memos(self, memos: Floats, points: Array, shares: Floats, slots: Array) -> None:
        combine = np.maximum if self.method is COMPLETE else np.add
        formula = COMPLETE.formula if self.method is COMPLETE else AVERAGE.formula

        def pool(rows: slice, start: int, stop: int, worker: int) -> None:
            firsts = np.flatnonzero(np.diff(slots[rows], prepend=-1))
            count, columns = len(points[rows]), np.arange(start, stop)
            pooling = Pooling(
                self.recipe.take(np.append(points[rows], columns)),
                formula,
                np.append(shares[rows], np.ones(len(columns))),
                np.append(firsts, np.arange(count, count + len(columns) + 1)),
            )
            block = pooling.pool_block(0, count, count, count + len(columns))
            target = slots[rows][firsts], slice(start, stop)
            memos[target] = combine(memos[target], block, out=block)

        width = min(_LONGEST_TASK // pair_work(self.recipe) // MEMO_BLOCK[0] + 32, MEMO_BLOCK[1])
        for row in range(0, len(points), MEMO_BLOCK[0]):
            self.team.split(partial(pool, slice(row, row + MEMO_BLOCK[0])), memos.shape[1], width)

    def _merge_in_order(self, store: ListStore, rescan: Callable[[int], None]) -> None:
        """The queue scans least. Should it ask too often, the chain bounds the work."""
        if store.partition.alive <= store.stop_at:
            return
        store.rescan = rescan
        try:
            if self.method.is_reducible:
                store.credit = _tuning.QUERIES_ON_TILES * store.size
            queue.run(store, self.merges, self.team)
            store.credit = sys.maxsize
            chain.run(store, self.merges)
        finally:
            store.rescan = None  # which refers to the store, and would keep its memory

    def _finish(self, partition: Partition) -> None:
        owners, shares = partition.by_point()
        points = np.argsort(owners, kind="stable")
        alive, starts = np.unique(owners[points], return_index=True)
        self.merges.renumber(alive)
        finish_on_matrix(
            self.recipe.take(points), shares[points], np.append(starts, len(points)),
            partition.sizes(), self.method, self.route, self.merges, self.team,
        )  # fmt: skip


def _batch(store: ListStore, cluster: int, wanted: int) -> tuple[Array, bool]:
    """What to scan along with the cluster, and whether that scan has to be mutual."""
    fresh = store.take_fresh()
    if len(fresh):
        return np.union1d(fresh, [cluster]), True
    store.stuck[cluster] = -1
    stuck = np.flatnonzero(store.stuck < np.inf)
    if len(stuck) > wanted:  # those that are stuck lowest will be needed first
        bounds = store.stuck[stuck]
        stuck = stuck[bounds <= np.partition(bounds, wanted)[wanted]]
        stuck = stuck[np.argsort(store.stuck[stuck], kind="stable")[:wanted]]
    store.credit -= _QUERIES_PER_SCAN * len(stuck)
    return stuck, False

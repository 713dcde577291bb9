"""Merges on lists of neighbours, and renews the lists when they no longer prove anything."""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .. import _tuning
from .._arrays import Array
from .._core import chain, queue
from .._core.distances import Distances
from .._core.listed import ListStore
from .._core.listed_centres import CentreListStore
from .._core.listed_members import MemberListStore
from .._core.lists import Lists
from .._core.merges import Merges
from .._core.partition import Partition
from .._core.rounds import Rounds
from .._core.sieve import Sieve
from .._methods import Method
from .._recipe import Recipe
from .._route import Tiling
from .._team import Team
from .pooling import MemoPooling
from .tile_passes import Passes

_QUERIES_PER_SCAN = 32


@dataclass(slots=True)
class ListMerging:
    method: Method
    tiling: Tiling
    shuffled: Array
    merges: Merges
    team: Team

    def on_centres(self, sieve: Sieve, passes: Passes) -> None:
        store = CentreListStore(sieve, passes.lists, _tuning.MOST_FRESH, self.team.workers)

        def rescan(cluster: int) -> None:
            wanted = _tuning.BATCH * (store.partition.alive // (_tuning.BATCH * 128) + 1)
            wanted = min(wanted if self.tiling.keeps_rows else 4 * wanted, passes.largest_block)
            queries, is_mutual = _batch(store, cluster, wanted)
            sieve.update_sketches(self.team)
            while len(queries):
                passes.across(queries, self._alive(store.partition, 1.03), is_mutual)
                queries, is_mutual = store.still_stuck(queries, self.team), False
                # Only exact distances can tell so many close neighbours apart.
                passes.is_careful |= len(queries) > 0

        # A pass over all pairs is the cheapest way to renew the lists, while most need it.
        repeat_below = (
            _tuning.REPEAT_BELOW if self.tiling.keeps_rows else _tuning.REPEAT_BELOW_WHEN_LEAN
        )
        while self.method.is_reducible:
            before = store.partition.alive
            Rounds(store, self.merges, _tuning.QUERIES_ON_LISTS).run(self.team)
            if not 1 < store.partition.alive < repeat_below * before:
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

    def on_members(self, recipe: Recipe, partition: Partition, lists: Lists, stop_at: int) -> None:
        most = self.tiling.memos // 2
        store = MemberListStore(
            Distances(recipe), partition, lists, self.tiling.memos, _tuning.MOST_PAIRS,
            _tuning.MOST_FRESH, self.team.workers,
        )  # fmt: skip
        pooling = MemoPooling(recipe, self.method, store.memo_rows, self.team)

        def rescan(cluster: int) -> None:
            queries, is_mutual = _batch(store, cluster, min(_tuning.BATCH, most))
            for start in range(0, len(queries), most):
                some = queries[start : start + most]
                pooling.add(*store.open_memos(some))
                store.list_from_memos(some, self._alive(partition, 1), is_mutual, self.team)
            store.still_stuck(queries, self.team)

        if self.method.is_reducible:
            Rounds(store, self.merges, _tuning.QUERIES_ON_LISTS).run(self.team)
        store.stop_at = stop_at
        self._merge_in_order(store, rescan)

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

"""Merges on lists of neighbours, and renews the lists when they no longer prove anything."""

import math
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..._core.algorithms import nn_chain, priority_queue
from ..._core.algorithms.mutual_rounds import Rounds
from ..._core.distances.pairwise import Distances
from ..._core.stores.partition import Partition
from ..._core.stores.tiles.bounds import FilterBounds
from ..._core.stores.tiles.centre_list_store import CentreListStore
from ..._core.stores.tiles.farthest_list_store import FarthestListStore
from ..._core.stores.tiles.list_store import ListStore
from ..._core.stores.tiles.member_list_store import MemberListStore
from ..._core.stores.tiles.neighbour_lists import NeighbourLists
from ..._distances.spec import DistanceSpec
from ..._inputs.arrays import Array
from ..._plan.run import Run
from ..matrix import QUERIES_ON_LISTS
from .memos import MemoPooling
from .passes import EXACT, Passes

_QUERIES_PER_SCAN = 32
# The share of the clusters that rounds may leave, for another pass over all pairs. Without the
# filter's rows, scanning a few costs more.
_REPEAT_BELOW, _REPEAT_BELOW_WHEN_LEAN = 0.8, 0.87
_REPEAT_BELOW_ON_A_MATRIX = 0.97  # where only the clusters that are stuck are scanned


class Renewal(NamedTuple):
    """When lists are renewed by a scan."""

    batch: int = 64  # clusters that are scanned together, at least
    most_fresh: int = 192  # merged clusters that the others' lists do not know of yet
    most_pairs: int = 1024  # of members, compared one by one to confirm a neighbour
    queries: int = 256  # for each cluster, before the chain takes over


class _TooVague(Exception):
    """Bounds leave so many pairs open that the store should be given up."""


class ListMerging:
    def __init__(self, run: Run, renewal: Renewal, shuffled: Array) -> None:
        self.method, self.merges, self.threads = run.request.method, run.merges, run.threads
        self.renewal, self.shuffled = renewal, shuffled

    def on_centres(self, bounds: FilterBounds, passes: Passes, keeps_rows: bool) -> None:
        store = CentreListStore(bounds, passes.lists, self.renewal.most_fresh, self.threads.workers)

        def rescan(cluster: int) -> None:
            wanted = self.renewal.batch * (store.partition.alive // (self.renewal.batch * 128) + 1)
            wanted = min(wanted if keeps_rows else 4 * wanted, passes.scan.block)
            queries, is_mutual = _batch(store, cluster, wanted)
            bounds.update_sketches(self.threads)
            while len(queries):
                passes.across(queries, self._alive(store.partition, 1.03), is_mutual)
                queries, is_mutual = store.still_stuck(queries, self.threads), False
                # Only exact distances can tell so many close neighbours apart.
                passes.tolerance = EXACT if len(queries) else passes.tolerance

        # A pass over all pairs is the cheapest way to renew the lists, while most need it.
        repeat_below = _REPEAT_BELOW if keeps_rows else _REPEAT_BELOW_WHEN_LEAN
        while self.method.is_reducible:
            before = store.partition.alive
            Rounds(store, self.merges, QUERIES_ON_LISTS).run(self.threads)
            if self.merges.is_stopped or not 1 < store.partition.alive < repeat_below * before:
                break
            bounds.update_sketches(self.threads)
            self.threads.stage(1 - 0.4 * (store.partition.alive / store.n) ** 2)
            passes.all_pairs(self._alive(store.partition, 1))
        self._merge_in_order(store, rescan)

    def _alive(self, partition: Partition, excess: float) -> Array:
        """Shuffled, and with merged ones still among them up to `excess` times their number."""
        if len(self.shuffled) > excess * partition.alive:
            self.shuffled = self.shuffled[partition.is_alive[self.shuffled]]
        return self.shuffled

    def in_rounds_on_members(
        self, spec: DistanceSpec, partition: Partition, lists: NeighbourLists, memos: int
    ) -> MemberListStore:
        """Make the merges that the lists prove as they are."""
        store = MemberListStore(
            Distances(spec), partition, lists, memos, self.renewal.most_pairs,
            self.renewal.most_fresh, self.threads.workers,
        )  # fmt: skip
        if self.method.is_reducible:
            Rounds(store, self.merges, QUERIES_ON_LISTS).run(self.threads)
        return store

    def in_order_on_members(
        self, store: MemberListStore, spec: DistanceSpec, memos: int, keeps_index: bool
    ) -> None:
        most, partition = memos // 2, store.partition
        pooling = MemoPooling(spec, self.method, store.memo_rows, keeps_index, self.threads)

        def rescan(cluster: int) -> None:
            queries, is_mutual = _batch(store, cluster, min(self.renewal.batch, most))
            for start in range(0, len(queries), most):
                some = queries[start : start + most]
                pooling.add(*store.open_memos(some))
                store.list_from_memos(some, self._alive(partition, 1), is_mutual, self.threads)
            store.still_stuck(queries, self.threads)

        self._merge_in_order(store, rescan)

    def on_farthest(self, store: FarthestListStore) -> None:
        """For as long as the bounds spare most pairs."""

        def scan(clusters: Array) -> None:
            for start in range(0, len(clusters), 4 * self.renewal.batch):
                if not store.scan(clusters[start : start + 4 * self.renewal.batch], self.threads):
                    raise _TooVague

        with suppress(_TooVague):
            stuck, before = self.shuffled, math.inf
            while 1 < store.partition.alive < _REPEAT_BELOW_ON_A_MATRIX * before:
                before = store.partition.alive
                scan(stuck)
                Rounds(store, self.merges, QUERIES_ON_LISTS).run(self.threads)
                stuck = np.flatnonzero(store.stuck < np.inf)
            self._merge_in_order(store, lambda at: scan(_batch(store, at, self.renewal.batch)[0]))

    def _merge_in_order(self, store: ListStore, rescan: Callable[[int], None]) -> None:
        """The queue scans least. Should it ask too often, the chain bounds the work."""
        if self.merges.is_stopped or store.partition.alive <= store.stop_at:
            return
        store.rescan = rescan
        try:
            if self.method.is_reducible:
                store.credit = self.renewal.queries * store.n
            priority_queue.run(store, self.merges, self.threads)
            store.credit = sys.maxsize
            if not self.merges.is_stopped:
                nn_chain.run(store, self.merges)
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

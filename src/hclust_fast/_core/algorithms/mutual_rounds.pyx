"""Mutual rounds, which merge every pair of mutual nearest neighbours at once.

Under a reducible linkage, d(A + B, C) >= min(d(A, C), d(B, C)), so one such merge never spoils
another. The queries of a round are independent, and run in parallel.

While many pairs merge in each round, and the store has batches, threads sweep over all clusters and
make the merges too. Otherwise lists of followers name the clusters that must be asked again.

Bruynooghe (1977), Methodes nouvelles en classification automatique de donnees taxinomiques
nombreuses.
Sumengen and others (2021), Scaling hierarchical agglomerative clustering to billion-sized datasets.
"""

from functools import partial
from itertools import accumulate

from libc.math cimport INFINITY
from libc.string cimport memset

from ..base.arena cimport Arena
from ..base.types cimport NOBODY, Neighbour, intp
from .merge_log cimport MergeLog, poll, record, record_at
from .store cimport TASK_COST, Store

cdef enum:
    SETTLED
    STALE
    MERGED

cdef enum:
    FREE_QUERIES = 3  # for each cluster
    SWEPT_PER_MERGE = 128  # clusters, above which a sweep does not pay
    AHEAD = 12


cdef class Rounds(Arena):
    """A cluster is asked again only when it or its neighbour merges, so small rounds are cheap."""

    cdef Store store
    cdef MergeLog merges
    cdef Neighbour* nearest
    cdef char* state
    cdef intp* asking       # the clusters of this round
    cdef intp* stale        # those of the next
    cdef intp stale_count
    cdef intp* follower     # the clusters that a cluster is nearest to, as a doubly linked list
    cdef intp* next_follower
    cdef intp* previous_follower
    cdef intp credit, queries_per_merge, block

    def __init__(self, Store store, MergeLog merges, intp queries_per_merge, intp block=0):
        """Well-behaved data needs three to six queries a merge. Hubs need n.

        A sweep gives each task a block of clusters. With 0 there are no sweeps.
        """
        cdef intp n = store.n
        self.store, self.merges, self.block = store, merges, block
        self.queries_per_merge, self.credit = queries_per_merge, FREE_QUERIES * n
        self.nearest = <Neighbour*> self.reserve(n * sizeof(Neighbour))
        self.state = <char*> memset(self.reserve(n), STALE, n)
        self.asking = <intp*> self.reserve(n * sizeof(intp))

    def run(self, threads):
        """Merge until the store knows of no mutual pair, or the queries stop paying."""
        cdef intp n = self.store.n, count = 0, work = 0, cluster
        cdef bint sweeps = self.store.has_batches and 0 < self.block < n
        if sweeps and not self.sweep(threads):
            return
        self.stale = <intp*> self.reserve(n * sizeof(intp))
        self.follower = self.indices(n, NOBODY)
        self.next_follower = <intp*> self.reserve(n * sizeof(intp))
        self.previous_follower = <intp*> self.reserve(n * sizeof(intp))
        with nogil:
            for cluster in range(n):
                self.asking[count] = cluster
                count += self.state[cluster] != MERGED
            if sweeps:
                count = self.merge_mutual_pairs(count)
            while 0 < count <= self.credit and not self.store.is_spent():
                self.credit -= count
                self.store.ask(self.asking, count, self.nearest, threads)
                poll(self.merges, &work, count * self.store.query_cost)
                count = self.merge_mutual_pairs(count)
            if count == 0 and self.merges.max_height < INFINITY:
                self.merges.is_stopped = not self.may_merge()

    cdef bint sweep(self, threads) except -1:
        """True if it ends for lack of pairs. Every cluster then knows its nearest."""
        cdef intp n = self.store.n, queries = 0, pairs
        cdef intp task = min(8 * (TASK_COST // self.store.query_cost + 1), self.block)
        self.store.asking, self.store.answers = self.asking, self.nearest
        while queries <= self.credit and not self.store.is_spent():
            queries = sum(threads.split(self._ask_stale, n, task))
            before = [0, *accumulate(threads.split(self._find_pairs, n, self.block))]
            self.credit, pairs = self.credit - queries, before[len(before) - 1]
            if pairs * SWEPT_PER_MERGE < n:
                self.forget_pairs(before)
                return True
            self.store.start_batch()
            threads.split(partial(self._merge_pairs, before), n, self.block)
            self.store.finish_batch(pairs)
            self.merges.count += pairs
            self.credit += pairs * self.queries_per_merge
            threads.report(self.merges.count / <double> self.merges.observations)
        return False

    def _ask_stale(self, intp start, intp stop, intp worker):
        cdef Neighbour* nearest = self.nearest
        cdef const char* state = self.state
        cdef intp* asking = self.asking + start
        cdef intp count = 0, cluster, other, t
        with nogil:
            for cluster in range(start, stop):  # without a branch, which would be mispredicted
                other = nearest[cluster].index | -<intp> (state[cluster] != SETTLED)
                asking[count] = cluster
                count += (state[cluster] == STALE) | (
                    (other >= 0) & (state[max(other, 0)] != SETTLED)
                )
            self.store.ask_range(start, start + count, worker)
            for t in range(count):
                if nearest[asking[t]].distance > self.merges.max_height:
                    nearest[asking[t]].index = NOBODY
        return count

    def _find_pairs(self, intp start, intp stop, intp worker):
        """List one cluster of each pair, which names the other. A task sets only its own states."""
        cdef const Neighbour* nearest = self.nearest
        cdef char* state = self.state
        cdef intp* found = self.asking + start
        cdef intp count = 0, pairs = 0, t, cluster, other
        with nogil:
            for cluster in range(start, stop):
                state[cluster] = MERGED if state[cluster] == MERGED else SETTLED
                other = nearest[cluster].index | -<intp> (state[cluster] == MERGED)
                found[count] = cluster
                count += (other >= 0) & (
                    (nearest[max(other, 0)].index == cluster)
                    | (nearest[max(other, 0)].distance >= nearest[cluster].distance)
                )
            for t in range(count):
                cluster = found[t]
                other = nearest[cluster].index
                if not self.store.accepts(min(cluster, other), max(cluster, other)):
                    continue
                if nearest[other].index == cluster:
                    state[cluster] = MERGED if cluster < other else STALE
                    found[pairs] = cluster
                    pairs += cluster < other
                elif start <= other < stop and self.is_free(cluster) and self.is_free(other):
                    state[min(cluster, other)], state[max(cluster, other)] = MERGED, STALE
                    found[pairs] = cluster
                    pairs += 1
        return pairs

    cdef inline bint is_free(self, intp cluster) noexcept nogil:
        """Whether a tie may take the cluster, which is in no other pair."""
        cdef intp other = self.nearest[cluster].index
        if self.state[cluster] != SETTLED or other < 0:
            return False
        return self.nearest[other].index != cluster

    def _merge_pairs(self, list before, intp start, intp stop, intp worker):
        cdef intp first = before[start // self.block], count = before[start // self.block + 1]
        cdef intp t, cluster, a, b
        cdef Neighbour nearest
        with nogil:
            for t in range(count - first):
                cluster = self.asking[start + min(t + AHEAD, count - first - 1)]
                self.store.prefetch_cluster(cluster)
                cluster = self.asking[start + t]
                nearest = self.nearest[cluster]
                a, b = min(cluster, nearest.index), max(cluster, nearest.index)
                self.store.merge(a, b, nearest.distance)
                record_at(self.merges, self.merges.count + first + t, a, b, nearest.distance)

    cdef int forget_pairs(self, list before) except -1:
        """Take back the pairs that were found."""
        cdef intp block, t, cluster
        for block in range(len(before) - 1):
            for t in range(before[block + 1] - before[block]):
                cluster = self.asking[block * self.block + t]
                self.state[cluster] = self.state[self.nearest[cluster].index] = SETTLED
        return 0

    cdef bint may_merge(self) noexcept nogil:
        """Whether, with every cluster settled, one may have a neighbour within the height."""
        cdef intp cluster
        for cluster in range(self.store.n):
            if self.state[cluster] != MERGED:
                if self.nearest[cluster].distance <= self.merges.max_height:
                    return True
        return False

    cdef intp merge_mutual_pairs(self, intp count) noexcept nogil:
        """Finish a round of `count` clusters, and give the count of the next."""
        cdef intp t, cluster, other, a, b
        cdef double height
        for t in range(count):
            self.settle(self.asking[t])
        self.stale_count = 0
        for t in range(count):
            cluster = self.asking[t]
            other, height = self.nearest[cluster].index, self.nearest[cluster].distance
            if other < 0 or self.state[cluster] != SETTLED:
                continue
            # Under a tie `other` may name a third cluster. It is enough that none is nearer.
            if self.state[other] != SETTLED or (
                self.nearest[other].distance < height and self.nearest[other].index != cluster
            ):
                continue
            a, b = min(cluster, other), max(cluster, other)
            if self.store.accepts(a, b):
                self.store.merge(a, b, height)
                record(self.merges, a, b, height)
                self.credit += self.queries_per_merge
                self.unsettle(a, MERGED)
                self.unsettle(b, STALE)
                while self.follower[a] != NOBODY:
                    self.unsettle(self.follower[a], STALE)
                while self.follower[b] != NOBODY:
                    self.unsettle(self.follower[b], STALE)
        self.asking, self.stale = self.stale, self.asking
        return self.stale_count

    cdef inline void settle(self, intp cluster) noexcept nogil:
        if self.nearest[cluster].distance > self.merges.max_height:
            self.nearest[cluster].index = NOBODY  # no merge can bring another nearer
        cdef intp other = self.nearest[cluster].index, second
        self.state[cluster] = SETTLED
        if other >= 0:
            second = self.follower[other]
            self.follower[other] = cluster
            self.previous_follower[cluster], self.next_follower[cluster] = NOBODY, second
            if second != NOBODY:
                self.previous_follower[second] = cluster

    cdef inline void unsettle(self, intp cluster, intp state) noexcept nogil:
        cdef intp other = self.nearest[cluster].index
        cdef intp before = self.previous_follower[cluster], after = self.next_follower[cluster]
        self.state[cluster] = state
        if state == STALE:
            self.stale[self.stale_count] = cluster
            self.stale_count += 1
        if other >= 0:
            if before == NOBODY:
                self.follower[other] = after
            else:
                self.next_follower[before] = after
            if after != NOBODY:
                self.previous_follower[after] = before

"""Mutual rounds, which merge every pair of mutual nearest neighbours at once.

Under a reducible linkage, d(A + B, C) >= min(d(A, C), d(B, C)), so one such merge never spoils
another. The queries of a round are independent, and run in parallel.

Bruynooghe (1977), Methodes nouvelles en classification automatique de donnees taxinomiques
nombreuses.
Sumengen and others (2021), Scaling hierarchical agglomerative clustering to billion-sized datasets.
"""

from libc.math cimport INFINITY

from ..base.arena cimport Arena
from ..base.types cimport NOBODY, Neighbour, intp
from .merge_log cimport MergeLog, poll, record
from .store cimport Store

cdef enum:
    SETTLED
    STALE
    MERGED

cdef enum:
    FREE_QUERIES = 3  # for each cluster


cdef class Rounds(Arena):
    """A cluster is asked again only when it or its neighbour merges, so small rounds are cheap."""

    cdef Store store
    cdef MergeLog merges
    cdef Neighbour* nearest
    cdef intp* state
    cdef intp* asking       # the clusters of this round
    cdef intp* stale        # those of the next
    cdef intp stale_count
    cdef intp* follower     # the clusters that a cluster is nearest to, as a doubly linked list
    cdef intp* next_follower
    cdef intp* previous_follower
    cdef intp credit, queries_per_merge

    def __init__(self, Store store, MergeLog merges, intp queries_per_merge):
        """Well-behaved data needs three to six queries a merge. Hubs need n."""
        self.queries_per_merge = queries_per_merge
        cdef intp n = store.n
        self.store, self.merges = store, merges
        self.nearest = <Neighbour*> self.reserve(n * sizeof(Neighbour))
        self.state = self.indices(n, STALE)
        self.asking = self.sequence(n)
        self.stale = self.indices(n, 0)
        self.follower = self.indices(n, NOBODY)
        self.next_follower = self.indices(n, NOBODY)
        self.previous_follower = self.indices(n, NOBODY)
        self.credit = FREE_QUERIES * n

    def run(self, threads):
        """Merge until the store knows of no mutual pair, or the queries stop paying."""
        cdef intp count = self.store.n, work = 0
        with nogil:
            while 0 < count <= self.credit and not self.store.is_spent():
                self.credit -= count
                self.store.ask(self.asking, count, self.nearest, threads)
                poll(self.merges, &work, count * self.store.query_cost)
                count = self.merge_mutual_pairs(count)
            if count == 0 and self.merges.max_height < INFINITY:
                self.merges.is_stopped = not self.may_merge()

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

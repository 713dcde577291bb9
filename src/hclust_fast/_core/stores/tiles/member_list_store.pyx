"""A `ListStore` of clusters whose distances are pooled from their members' pairs.

A scan leaves a memo: the cluster's pooled distance to every point. Members that join later are
pending, and only they are compared afresh. A giant that grows point by point thus stays quadratic.
Ward, centroid and median pool squared distances, and give

    d(A, B)^2 = (mean of d(a, b)^2 - spread(A) - spread(B)) / (w(A) + w(B)),

where w is `inverse_size` in linkages.pxd.
"""

import numpy as np

cimport numpy as cnp

from ...base.arena cimport Arena
from ...base.types cimport NOBODY, intp
from ...distances.pairwise cimport SCRATCH_ROWS, Distances
from ...formulas.linkages cimport is_geometric, pool, share_of
from ..partition cimport Cluster, Partition, inverse_sizes, share_in_cluster, spreads
from .list_store cimport TOO_COSTLY, ListStore
from .neighbour_lists cimport Entry, NeighbourLists, offer

cdef struct Memo:
    intp owner
    intp first, pending  # a list through `next_pending`
    double factor        # what the merges since the scan have left of the members' shares


cdef class MemberListStore(ListStore):
    cdef Distances distances
    cdef readonly object memo_rows
    cdef double* rows
    cdef Memo* memos
    cdef intp* memo_of
    cdef intp* next_pending
    cdef intp memo_count, most_pairs
    cdef double* scratches  # by worker

    def __init__(
        self, Distances distances, Partition partition, NeighbourLists lists, intp memos,
        intp most_pairs, intp most_fresh, intp workers,
    ):
        """A distance that would compare more than `most_pairs` pairs waits for a scan."""
        super().__init__(partition, lists, most_fresh, workers)
        cdef intp slot
        self.distances, self.memo_count, self.most_pairs = distances, memos, most_pairs
        self.memo_rows = np.empty((memos, self.n))
        self.rows = <double*> cnp.PyArray_DATA(self.memo_rows)
        self.memos = <Memo*> self.reserve(memos * sizeof(Memo))
        for slot in range(memos):
            self.memos[slot].owner = NOBODY
        self.memo_of = self.indices(self.n, NOBODY)
        self.next_pending = self.indices(self.n, NOBODY)
        self.scratches = self.doubles(workers * SCRATCH_ROWS * distances.formula.features, 0)
        self.query_cost = 2048 + 8 * min(distances.formula.features, 4096)

    cdef inline intp pending(self, intp cluster) noexcept nogil:
        cdef intp slot = self.memo_of[cluster]
        if slot == NOBODY:
            return self.partition.clusters[cluster].members
        return self.memos[slot].pending

    cdef inline intp first_pending(self, intp cluster) noexcept nogil:
        cdef intp slot = self.memo_of[cluster]
        return self.partition.clusters[cluster].head if slot == NOBODY else self.memos[slot].first

    cdef inline intp after(self, intp cluster, intp point) noexcept nogil:
        if self.memo_of[cluster] == NOBODY:
            return self.partition.members[point].next
        return self.next_pending[point]

    cdef double distance(self, intp a, intp b, intp worker) noexcept nogil:
        cdef const Cluster* clusters = self.partition.clusters
        cdef intp from_a = self.pending(a) * clusters[b].members
        cdef intp from_b = self.pending(b) * clusters[a].members, i, j
        if min(from_a, from_b) > self.most_pairs:
            return TOO_COSTLY
        if from_b < from_a or (from_b == from_a and b < a):  # so that both see the same bits
            a, b = b, a
        cdef intp d = self.distances.formula.features, slot = self.memo_of[a]
        cdef double* scratch = self.scratches + worker * SCRATCH_ROWS * d
        cdef const double* row
        cdef double pooled = 0, share
        j = clusters[b].head if slot != NOBODY else NOBODY
        while j != NOBODY:
            share = self.memos[slot].factor * share_in_cluster(self.partition, j)
            pooled = pool(self.linkage, pooled, self.rows[slot * self.n + j], share)
            j = self.partition.members[j].next
        i = self.first_pending(a)
        while i != NOBODY:
            row = self.distances.pick_up(i, scratch)
            j, share = clusters[b].head, share_in_cluster(self.partition, i)
            while j != NOBODY:
                pooled = pool(
                    self.linkage, pooled, self.distances.between(i, row, j, scratch),
                    share * share_in_cluster(self.partition, j),
                )
                j = self.partition.members[j].next
            self.distances.put_down(i, scratch)
            i = self.after(a, i)
        return self.from_pool(pooled, a, b)

    cdef inline double from_pool(self, double pooled, intp a, intp b) noexcept nogil:
        if not is_geometric(self.linkage):
            return pooled
        pooled = max(pooled - spreads(self.partition, a, b), 0.0)
        return pooled / inverse_sizes(self.partition, a, b)

    cdef void join(self, intp a, intp b, double height) noexcept nogil:
        cdef const Cluster* clusters = self.partition.clusters
        cdef intp kept = a if self.memo_of[a] > self.memo_of[b] else b, other = a + b - kept
        cdef intp slot = self.memo_of[kept], other_slot = self.memo_of[other], point, following, j
        cdef double share = share_of(self.linkage, clusters[other].size, clusters[kept].size)
        cdef Memo* memo = self.memos + slot
        cdef double* row = self.rows + slot * self.n
        if slot != NOBODY:
            memo.owner = b
            memo.factor *= share_of(self.linkage, clusters[kept].size, clusters[other].size)
            point = self.first_pending(other)
            while point != NOBODY:
                following = self.after(other, point)
                self.next_pending[point], memo.first = memo.first, point
                point, memo.pending = following, memo.pending + 1
        if other_slot != NOBODY:
            self.settle_factor(slot)
            share *= self.memos[other_slot].factor
            for j in range(self.n):
                row[j] = pool(self.linkage, row[j], self.rows[other_slot * self.n + j], share)
            self.memos[other_slot].owner = NOBODY
        self.memo_of[b] = slot
        self.partition.merge(a, b, height * inverse_sizes(self.partition, a, b))

    cdef void settle_factor(self, intp slot) noexcept nogil:
        cdef double* row = self.rows + slot * self.n
        cdef double factor = self.memos[slot].factor
        cdef intp j
        for j in range(self.n):
            row[j] = pool(self.linkage, 0, row[j], factor)
        self.memos[slot].factor = 1

    def open_memos(self, cnp.ndarray[intp] clusters):
        """Give each a memo. The caller must pool into them these points, by share and by memo."""
        cdef intp place = 0, cluster, slot, point
        cdef intp total = sum([self.pending(cluster) for cluster in clusters.tolist()])
        cdef cnp.ndarray[intp] points = np.empty(total, np.intp), slots = np.empty(total, np.intp)
        cdef cnp.ndarray[double] shares = np.empty(total)
        # What it would cost to lose each memo.
        cdef cnp.ndarray[intp] worth = np.zeros(self.memo_count, np.intp)
        for slot in range(self.memo_count):
            cluster = self.memos[slot].owner
            if cluster != NOBODY:
                worth[slot] = self.partition.clusters[cluster].members - self.memos[slot].pending
        for cluster in clusters.tolist():
            if self.memo_of[cluster] != NOBODY:
                worth[self.memo_of[cluster]] = self.n + 1
        cheapest = iter(np.argsort(worth, kind="stable").tolist())
        for cluster in clusters.tolist():
            slot = self.memo_of[cluster]
            if slot == NOBODY:
                slot = next(cheapest)
                if self.memos[slot].owner != NOBODY:
                    self.memo_of[self.memos[slot].owner] = NOBODY
                self.memo_rows[slot] = 0
            else:
                self.settle_factor(slot)
            point = self.first_pending(cluster)
            while point != NOBODY:
                points[place], slots[place] = point, slot
                shares[place] = share_in_cluster(self.partition, point)
                point, place = self.after(cluster, point), place + 1
            self.memo_of[cluster], self.memos[slot] = slot, Memo(cluster, NOBODY, 0, 1)
        return points, shares, slots

    def list_from_memos(self, clusters, alive, bint is_mutual, threads):
        """Renew the lists of clusters with nothing pending, and perhaps enter them on others."""
        owners, shares = self.partition.by_point()
        self.lists.reset(clusters)
        threads.split(
            lambda start, stop, worker: self._list_some(
                clusters[start:stop], alive, owners, shares, is_mutual
            ),
            len(clusters), len(clusters) if is_mutual else (1 << 17) // self.n + 1,
        )

    def _list_some(
        self, cnp.ndarray[intp] clusters, cnp.ndarray[intp] alive, cnp.ndarray[intp] owners,
        cnp.ndarray[double] shares, bint is_mutual,
    ):
        cdef Arena memory = Arena()
        cdef double* pooled = memory.doubles(self.n, 0)
        cdef const intp* node_of = self.partition.node_of
        cdef const double* row
        cdef intp t, j, cluster, other
        cdef double value
        with nogil:
            for t in range(clusters.shape[0]):
                cluster = clusters[t]
                row = self.rows + self.memo_of[cluster] * self.n
                for j in range(self.n):
                    pooled[owners[j]] = pool(self.linkage, pooled[owners[j]], row[j], shares[j])
                for j in range(alive.shape[0]):
                    other = alive[j]
                    value, pooled[other] = self.from_pool(pooled[other], cluster, other), 0
                    if other != cluster:
                        offer(self.lists, cluster, Entry(value, node_of[other], True))
                        if is_mutual:
                            offer(self.lists, other, Entry(value, node_of[cluster], True))

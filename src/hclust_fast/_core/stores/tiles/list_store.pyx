"""A store that answers from each cluster's list of neighbours, which a pass over tiles fills.

An entry is a distance or a lower bound on it, and an unlisted cluster is at least the list's radius
away. These steps keep that true, and draw the answer from it.

1. The Lance-Williams recurrence never falls as d(A, C) or d(B, C) rises, so it turns lower bounds
   into lower bounds. `merge_lists` applies it to the entries and radii of A and B, with the radius
   in place of a missing entry.
2. Under a reducible linkage, a union of unlisted clusters is outside the radius too. `update_list`
   bounds any other union by pooling its listed parts, with the rest on the radius.
3. Under centroid and median, a union may lie inside radii that none of its parts did. The younger
   cluster answers for such a pair. It is called fresh until a mutual scan enters it in the others'
   lists, and until then `compare_with_fresh` compares each new cluster with it.
4. If the lowest entry is exact and inside the radius, no cluster is nearer. `nearest` computes the
   lowest entry until that holds, and so computes no others.
5. If no entry is inside the radius, the cluster is stuck. `look_further` has the route scan it
   against all others, along with more that are stuck.
"""

import numpy as np

cimport numpy as cnp
from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.math cimport INFINITY
from libc.stdint cimport UINT64_MAX, uint64_t
from libc.string cimport memset

from ...base.types cimport NOBODY, UNKNOWN, Neighbour, neighbour, nobody, prefetch, to_bits
from ...formulas.linkages cimport bound_after_merge, is_reducible, pool
from ..partition cimport Cluster, Node, cluster_of, inverse_sizes, share_in_cluster
from .neighbour_lists cimport Entry, append, list_of, offer

cdef double ROUNDING = 1e-11  # of the share that a part has in a cluster


cdef class ListStore(Store):
    """`rescan(cluster)` must renew that cluster's list. Each query uses up one `credit`."""

    def __init__(self, Partition partition, NeighbourLists lists, intp most_fresh, intp workers):
        cdef intp n = partition.n
        self.partition, self.lists, self.linkage = partition, lists, partition.linkage
        self.n, self.most_fresh, self.stop_at, self.credit = n, most_fresh, 1, PY_SSIZE_T_MAX
        self.stuck = np.full(n, INFINITY)
        self.stuck_at = <double*> cnp.PyArray_DATA(self.stuck)
        self.tallies = <Tally*> self.reserve(2 * lists.capacity * sizeof(Tally))
        self.parts = <Parts*> self.reserve(workers * lists.capacity * sizeof(Parts))
        self.tally_of = <int32_t*> memset(self.reserve(workers * 8 * n), NOBODY, workers * 8 * n)
        self.fresh = self.indices(n, 0)
        self.is_fresh = <uint8_t*> memset(self.reserve(2 * n), False, 2 * n)
        lists.node_of = partition.node_of
        if not is_reducible(self.linkage):
            lists.is_worthless = partition.is_outdated

    cdef double distance(self, intp a, intp b, intp worker) noexcept nogil:
        """Exact, or TOO_COSTLY if a scan of `a` is the better way to find it."""
        return TOO_COSTLY

    cdef double lower_bound(self, intp a, intp b) noexcept nogil:
        return max(self.distance(a, b, 0), 0.0)

    cdef void join(self, intp a, intp b, double height) noexcept nogil:
        """Merge everything but the lists."""

    cdef bint is_spent(self) noexcept nogil:
        return self.partition.alive <= self.stop_at or self.credit < 0

    cdef bint is_merged(self, intp cluster) noexcept nogil:
        return not self.partition.alive_flags[cluster]

    cdef bint look_further(self, intp cluster) except -1 nogil:
        if self.stuck_at[cluster] < INFINITY:
            with gil:
                self.rescan(cluster)
        return True

    def take_fresh(self):
        """If there are too many fresh clusters, most of them. The caller must scan those.

        The largest stay fresh: they would be on everyone's list, and they soon change again.
        """
        cdef intp t, count = self.fresh_count
        if count < self.most_fresh:
            return np.empty(0, np.intp)
        fresh = np.array([self.fresh[t] for t in range(count)], np.intp)
        members = np.array([self.partition.clusters[self.fresh[t]].members for t in range(count)])
        fresh, self.fresh_count = fresh[np.argsort(-members, kind="stable")], self.most_fresh // 3
        for t in range(count):
            self.fresh[t] = fresh[t]
            self.is_fresh[self.partition.node_of[self.fresh[t]]] = t < self.fresh_count
        return fresh[self.fresh_count :]

    def still_stuck(self, clusters, threads):
        """Ask again about clusters that were just scanned."""
        threads.split(lambda i, j, worker: self._settle(clusters[i:j], worker), len(clusters), 64)
        return clusters[self.stuck[clusters] < INFINITY]

    def _settle(self, cnp.ndarray[intp] clusters, intp worker):
        cdef intp t
        with nogil:
            for t in range(clusters.shape[0]):
                self.nearest(clusters[t], worker)

    cdef Neighbour nearest_owned(self, intp cluster) noexcept nogil:
        self.credit -= 1
        return self.nearest(cluster, 0)

    cdef Neighbour nearest(self, intp cluster, intp worker) noexcept nogil:
        self.stuck_at[cluster] = INFINITY
        if self.is_merged(cluster):
            return nobody()
        self.update_list(cluster, worker)
        cdef Entry* entries = list_of(self.lists, cluster)
        cdef intp count = self.lists.counts[cluster], lowest, other
        cdef double value, bound = self.lists.radius[cluster]
        while count:
            lowest = _lowest(entries, count)
            if entries[lowest].value > bound:
                break
            other = self.partition.nodes[entries[lowest].node].cluster
            if entries[lowest].is_exact:
                return neighbour(entries[lowest].value, other)
            value = self.distance(cluster, other, worker)
            if value == TOO_COSTLY:
                bound = entries[lowest].value
                break
            entries[lowest].value, entries[lowest].is_exact = value, True
        if bound >= self.lists.widest:
            return nobody()
        self.stuck_at[cluster] = bound
        return neighbour(bound, UNKNOWN)

    cdef void update_list(self, intp cluster, intp worker) noexcept nogil:
        """Replace entries that have merged by one for each cluster that they are part of."""
        cdef Entry* entries = list_of(self.lists, cluster)
        cdef Parts* wholes = self.parts + worker * self.lists.capacity
        cdef int32_t* place_of = self.tally_of + worker * 2 * self.n
        cdef const uint8_t* is_outdated = self.partition.is_outdated
        cdef double radius = self.lists.radius[cluster], value
        cdef intp kept = 0, outdated = 0, count = 0, t, other
        cdef Entry entry
        cdef Node part
        cdef Parts* parts
        for t in range(self.lists.counts[cluster]):  # without a branch to mispredict
            entry = entries[kept] = entries[t]
            wholes[outdated].cluster, wholes[outdated].lowest = entry.node, entry.value
            kept += (entry.value <= radius) & (is_outdated[entry.node] ^ 1)
            outdated += is_outdated[entry.node]
        # Under centroid and median, the younger cluster answers for the pair.
        if not is_reducible(self.linkage):
            outdated = 0
        for t in range(outdated):  # loads that do not wait for each other
            other = cluster_of(self.partition, self.partition.nodes[wholes[t].cluster].anchor)
            prefetch(self.partition.clusters + other)
            prefetch(self.partition.node_of + other)
            prefetch(place_of + other)
        for t in range(outdated):
            part, value = self.partition.nodes[wholes[t].cluster], wholes[t].lowest
            other = cluster_of(self.partition, part.anchor)
            if place_of[other] == NOBODY:
                place_of[other], wholes[count] = count, Parts(other, 0, INFINITY, 0)
                count += 1
            self.add_part(
                wholes + place_of[other], cluster, value,
                share_in_cluster(self.partition, part.anchor) / part.share, part.spread,
            )
        for t in range(count):
            parts, other = wholes + t, wholes[t].cluster
            place_of[other] = NOBODY
            if parts.share < 1 - ROUNDING and radius < INFINITY:
                self.add_part(parts, cluster, radius, 1 - ROUNDING - parts.share, 0)
            value = parts.pooled * (1 - ROUNDING)
            if self.linkage == Linkage.WARD:
                value -= self.partition.clusters[other].spread
                value /= inverse_sizes(self.partition, cluster, other)
            value = max(value, min(parts.lowest, radius))  # which is what reducible means
            entries[kept] = Entry(value, self.partition.node_of[other], False)
            kept += (value < radius) & (other != cluster)
        self.lists.counts[cluster] = kept

    cdef inline void add_part(
        self, Parts* parts, intp cluster, double distance, double share, double spread
    ) noexcept nogil:
        """Ward pools the squared distances from the cluster's centre to the other's members."""
        cdef const Cluster* clusters = self.partition.clusters
        parts.share, parts.lowest = parts.share + share, min(parts.lowest, distance)
        if self.linkage == Linkage.WARD:
            parts.pooled += share * spread + distance * (
                share * clusters[cluster].inverse_size + clusters[parts.cluster].inverse_size
            )
        else:
            parts.pooled = pool(self.linkage, parts.pooled, distance, share)

    cdef void merge(self, intp a, intp b, double height) noexcept nogil:
        self.merge_lists(a, b, height)
        self.join(a, b, height)
        self.stuck_at[a] = INFINITY
        if not is_reducible(self.linkage):
            self.compare_with_fresh(b)

    cdef void merge_lists(self, intp a, intp b, double height) noexcept nogil:
        self.update_list(a, 0)
        self.update_list(b, 0)
        cdef const Cluster* clusters = self.partition.clusters
        cdef double* radius = self.lists.radius
        cdef double value, size = self.partition.smallest_size
        cdef intp count = 0, t, side, owner, node
        cdef Entry entry
        for side in range(2):
            owner = b if side else a
            for t in range(self.lists.counts[owner]):
                entry = list_of(self.lists, owner)[t]
                if self.tally_of[entry.node] == NOBODY:
                    self.tally_of[entry.node] = count
                    self.tallies[count] = Tally(entry.node, [radius[a], radius[b]])
                    count += 1
                self.tallies[self.tally_of[entry.node]].to_sides[side] = entry.value
        # Ward's distance grows with the third cluster's size, so the smallest is the worst.
        radius[b] = bound_after_merge(
            self.linkage, radius[a], radius[b], height, clusters[a].size, clusters[b].size, size
        )
        self.lists.counts[b] = 0
        for t in range(count):
            node = self.tallies[t].node
            self.tally_of[node] = NOBODY
            if node == self.partition.node_of[a] or node == self.partition.node_of[b]:
                continue
            if self.linkage == Linkage.WARD:
                size = self.partition.nodes[node].size
            value = bound_after_merge(
                self.linkage, self.tallies[t].to_sides[0], self.tallies[t].to_sides[1], height,
                clusters[a].size, clusters[b].size, size,
            )
            if value < radius[b] and not self.is_fresh[node]:
                append(self.lists, b, Entry(value, node, False))

    cdef void compare_with_fresh(self, intp cluster) noexcept nogil:
        cdef intp t, other, kept = 0
        for t in range(self.fresh_count):
            other = self.fresh[kept] = self.fresh[t]
            if other != cluster and not self.is_merged(other):
                kept += 1
                offer(self.lists, cluster, Entry(
                    self.lower_bound(cluster, other), self.partition.node_of[other], False
                ))
        self.fresh[kept], self.fresh_count = cluster, kept + 1
        self.is_fresh[self.partition.node_of[cluster]] = True
        if self.fresh_count >= self.most_fresh:  # get stuck, and so have them scanned
            self.lists.counts[cluster], self.lists.radius[cluster] = 0, 0


cdef inline intp _lowest(const Entry* entries, intp count) noexcept nogil:
    """Among equal values, an exact one."""
    cdef uint64_t key, least = UINT64_MAX
    cdef intp t, lowest = 0
    for t in range(count):
        key = (<uint64_t> to_bits(entries[t].value) << 1) - entries[t].is_exact + 1
        lowest, least = t if key < least else lowest, min(key, least)
    return lowest

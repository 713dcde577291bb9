"""Cluster centres in many dimensions, each as one of the cluster's points plus an offset.

The points stay where they are, and data far from the origin keeps its digits. Small clusters need
not store their offsets, which trades time for memory.
"""

from ..base.types cimport NOBODY
from ..distances.points cimport row_of
from ..formulas.linkages cimport is_geometric, share_of
from ..simd.dispatch cimport filter_kernels
from .partition cimport Cluster, anchor_of, inverse_sizes, share_in_cluster, spreads

cdef enum:
    ROWS_PER_CENTRE = 3  # an anchor, an offset and a member


cdef class AnchoredCentres(Arena):
    def __init__(self, Points points, Partition partition, intp stored_from):
        """Clusters of `stored_from` members or more store their offsets."""
        self.points, self.partition, self.stored_from = points, partition, stored_from
        self.features, self.free_count = points.features, points.count // stored_from
        self.zeros = self.doubles(self.features, 0)
        self.offsets = <double*> self.reserve(self.free_count * self.features * sizeof(double))
        self.slot_of = self.indices(points.count, NOBODY)
        self.free_slots = self.sequence(self.free_count)

    cdef CentreScratch scratch(self, Arena memory) except *:
        cdef void* rows = memory.reserve(2 * ROWS_PER_CENTRE * self.features * sizeof(double))
        return CentreScratch(<double*> rows, NOBODY, Centre(NULL, NULL))

    cdef Centre centre(self, intp cluster, CentreScratch* scratch) noexcept nogil:
        if scratch.node != self.partition.node_of[cluster]:
            scratch.node = self.partition.node_of[cluster]
            scratch.centre = self.load(cluster, scratch.rows)
        return scratch.centre

    cdef Centre load(self, intp cluster, double* rows) noexcept nogil:
        cdef intp d = self.features, anchor = anchor_of(self.partition, cluster), point
        cdef Centre centre = Centre(row_of(self.points, anchor, rows), self.zeros), member
        cdef double share, so_far = 0
        if self.slot_of[cluster] != NOBODY:
            centre.offset = self.offsets + self.slot_of[cluster] * d
        elif self.partition.clusters[cluster].members > 1:
            point = self.partition.clusters[cluster].head
            so_far = share_in_cluster(self.partition, anchor)
            while point != NOBODY:
                if point != anchor:
                    share = share_in_cluster(self.partition, point)
                    so_far += share
                    member = Centre(row_of(self.points, point, rows + 2 * d), self.zeros)
                    filter_kernels.move_towards(centre, member, share / so_far, rows + d, d)
                    centre.offset = rows + d
                point = self.partition.members[point].next
        return centre

    cdef double squared_distance(self, intp a, intp b, CentreScratch* scratch) noexcept nogil:
        cdef Centre other = self.load(b, scratch.rows + ROWS_PER_CENTRE * self.features)
        return filter_kernels.squared_distance(self.centre(a, scratch), other, self.features)

    cdef double distance(self, intp a, intp b, CentreScratch* scratch) noexcept nogil:
        """|c_a - c_b|^2 / (w(a) + w(b)) if geometric, or else the members' mean square."""
        cdef double squared = self.squared_distance(a, b, scratch)
        if is_geometric(self.partition.linkage):
            return squared / inverse_sizes(self.partition, a, b)
        return squared + spreads(self.partition, a, b)

    cdef void merge(self, intp a, intp b, CentreScratch* scratch) noexcept nogil:
        """Merge `a` into `b`, here and in the partition."""
        cdef intp d = self.features, heavy = self.partition.weightier(a, b), light = a + b - heavy
        cdef Centre start = self.centre(heavy, scratch)
        cdef Centre end = self.load(light, scratch.rows + ROWS_PER_CENTRE * d)
        cdef double squared = filter_kernels.squared_distance(start, end, d), share
        cdef const Cluster* clusters = self.partition.clusters
        cdef intp slot = max(self.slot_of[a], self.slot_of[b])
        cdef intp other = min(self.slot_of[a], self.slot_of[b])
        if other != NOBODY:
            self.free_slots[self.free_count] = other
            self.free_count += 1
        if clusters[a].members + clusters[b].members >= self.stored_from:
            if slot == NOBODY:
                self.free_count -= 1
                slot = self.free_slots[self.free_count]
            share = share_of(self.partition.linkage, clusters[light].size, clusters[heavy].size)
            filter_kernels.move_towards(start, end, share, self.offsets + slot * d, d)
        self.slot_of[a], self.slot_of[b] = NOBODY, slot
        self.partition.merge(a, b, squared)

from libc.stdint cimport int32_t, uint8_t

from ..base.arena cimport Arena
from ..base.types cimport intp
from ..formulas.linkages cimport Linkage

cdef struct Member:
    int32_t head, next  # of its cluster's list of members
    double share        # in its cluster, over the head's `scale`
    intp cluster        # these two count only for a head
    double scale

cdef struct Cluster:
    int32_t head, tail, members
    double size, inverse_size
    double spread  # the mean squared distance from a member to the centre

cdef struct Node:    # a cluster as it was from one merge to its next
    int32_t cluster
    int32_t anchor   # its weightiest member
    double share     # that member's, at the time
    double size, spread


cdef class Partition(Arena):
    cdef readonly intp n, alive
    cdef Linkage linkage
    cdef double smallest_size
    cdef Member* members
    cdef Cluster* clusters
    cdef Node* nodes
    cdef intp* node_of
    cdef uint8_t* is_outdated  # by node
    cdef int32_t* absorbed     # by merge
    cdef readonly object is_alive
    cdef uint8_t* alive_flags

    cdef intp weightier(self, intp a, intp b) noexcept nogil
    cdef void merge(self, intp a, intp b, double squared) noexcept nogil


cdef inline intp cluster_of(Partition partition, intp point) noexcept nogil:
    return partition.members[partition.members[point].head].cluster


cdef inline double share_in_cluster(Partition partition, intp point) noexcept nogil:
    return partition.members[point].share * partition.members[partition.members[point].head].scale


cdef inline intp anchor_of(Partition partition, intp cluster) noexcept nogil:
    return partition.nodes[partition.node_of[cluster]].anchor


cdef inline double inverse_sizes(Partition partition, intp a, intp b) noexcept nogil:
    return partition.clusters[a].inverse_size + partition.clusters[b].inverse_size


cdef inline double spreads(Partition partition, intp a, intp b) noexcept nogil:
    return partition.clusters[a].spread + partition.clusters[b].spread

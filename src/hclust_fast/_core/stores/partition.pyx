"""Which points make up each cluster, and with what shares.

A cluster keeps its number through merges. Each state that it passes through is a node, so that a
list of neighbours can tell what has become of its entries.
"""

import numpy as np

cimport numpy as cnp
from libc.string cimport memset

from ..base.types cimport NOBODY
from ..formulas.linkages cimport checked, inverse_size, share_of

cdef double SMALLEST_SCALE = 1e-100


cdef class Partition(Arena):
    def __init__(self, cnp.ndarray[double] sizes, Linkage linkage):
        cdef intp n = len(sizes), i
        self.n = self.alive = n
        self.linkage, self.smallest_size = checked(linkage, True), sizes.min()
        self.members = <Member*> self.reserve(n * sizeof(Member))
        self.clusters = <Cluster*> self.reserve(n * sizeof(Cluster))
        self.nodes = <Node*> self.reserve(2 * n * sizeof(Node))
        self.node_of = self.sequence(n)
        self.is_outdated = <uint8_t*> memset(self.reserve(2 * n), False, 2 * n)
        self.absorbed = <int32_t*> self.reserve(n * sizeof(int32_t))
        self.is_alive = np.ones(n, bool)
        self.alive_flags = <uint8_t*> cnp.PyArray_DATA(self.is_alive)
        for i in range(n):
            self.members[i], self.nodes[i] = Member(i, NOBODY, 1, i, 1), Node(i, i, 1, sizes[i], 0)
            self.clusters[i] = Cluster(i, i, 1, sizes[i], inverse_size(linkage, sizes[i]), 0)

    cdef intp weightier(self, intp a, intp b) noexcept nogil:
        """Whose anchor the union will have."""
        cdef double share = share_of(self.linkage, self.clusters[a].size, self.clusters[b].size)
        cdef double in_a = self.nodes[self.node_of[a]].share
        cdef double in_b = self.nodes[self.node_of[b]].share
        return a if share * in_a > (1 - share) * in_b else b

    cdef void merge(self, intp a, intp b, double squared) noexcept nogil:
        """Merge `a` into `b`, given the squared distance of their centres.

        Only the members of the smaller one are visited.
        """
        cdef intp anchor = anchor_of(self, self.weightier(a, b)), node = 2 * self.n - self.alive
        cdef bint a_is_larger = self.clusters[a].members > self.clusters[b].members
        cdef Cluster large = self.clusters[a if a_is_larger else b]
        cdef Cluster small = self.clusters[b if a_is_larger else a]
        cdef double large_share = share_of(self.linkage, large.size, small.size)
        cdef double small_share = share_of(self.linkage, small.size, large.size)
        cdef Member* head = self.members + large.head
        head.cluster, head.scale = b, head.scale * large_share
        if head.scale < SMALLEST_SCALE:
            _relabel(self.members, large.head, large.head, head.scale)
            head.scale = 1
        _relabel(
            self.members, small.head, large.head,
            self.members[small.head].scale * small_share / head.scale,
        )
        self.members[large.tail].next = small.head
        self.clusters[b] = Cluster(
            large.head, small.tail, large.members + small.members, large.size + small.size,
            inverse_size(self.linkage, large.size + small.size),
            large_share * (large.spread + small_share * squared) + small_share * small.spread,
        )
        self.is_outdated[self.node_of[a]] = self.is_outdated[self.node_of[b]] = True
        self.nodes[node] = Node(
            b, anchor, share_in_cluster(self, anchor), self.clusters[b].size,
            self.clusters[b].spread,
        )
        self.node_of[b], self.absorbed[node - self.n] = node, a
        self.alive_flags[a] = False
        self.alive -= 1

    def merges_since(self, intp alive):
        """The pairs that have merged since so many clusters were left."""
        cdef cnp.ndarray[int32_t, ndim=2] pairs = np.empty((alive - self.alive, 2), np.int32)
        cdef intp t, first = self.n - alive
        for t in range(len(pairs)):
            pairs[t, 0] = self.absorbed[first + t]
            pairs[t, 1] = self.nodes[self.n + first + t].cluster
        return pairs

    def by_point(self):
        """Each point's cluster, and its share in it."""
        cdef cnp.ndarray[intp] owners = np.empty(self.n, np.intp)
        cdef cnp.ndarray[double] shares = np.empty(self.n)
        cdef intp point
        for point in range(self.n):
            owners[point], shares[point] = cluster_of(self, point), share_in_cluster(self, point)
        return owners, shares

    def sizes(self):
        """Of the live clusters."""
        return np.array([self.clusters[i].size for i in range(self.n) if self.alive_flags[i]])


cdef void _relabel(Member* members, intp point, intp head, double factor) noexcept nogil:
    while point != NOBODY:
        members[point].head = head
        members[point].share *= factor
        point = members[point].next

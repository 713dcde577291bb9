"""A store that knows each cluster by its centre, size and spread, and searches a k-d tree.

Its distances are squared. Under Ward, centroid and median they are |c_A - c_B|^2 / (w(A) + w(B)),
where w is `inverse_size` in linkages.pxd. The mean squared distance between members is |c_A -
c_B|^2 + spread(A) + spread(B), which is average or weighted linkage under squared distances.

A centre is a rounded coordinate plus what the rounding took. Differences of nearby centres then
keep all their digits, however far from the origin they lie.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY

from ...base.types cimport NOBODY, Neighbour, nobody, prefetch
from ...formulas.linkages cimport Pooling, checked, inverse_size, is_geometric, pooling_of, share_of
from ...formulas.metrics cimport Term
from ...formulas.vector_math cimport lost_in_sum
from ...simd.kdtree_layout cimport FAN, LEAF, KdLayout, Tag, slot_of, tag_of
from .kdtree cimport nearest_within


cdef class CentreStore(Store):
    def __init__(self, clusters, cnp.ndarray[intp] order, Linkage linkage, space, threads):
        """Cluster i is number `order[i]` of `clusters`."""
        cdef intp i
        cdef Tag tag = Tag.INVERSE_SIZE if linkage == Linkage.WARD else Tag.NO_TAG
        # Spreads say nothing about distances that are not squared, except to bound the largest.
        if not is_geometric(linkage) and space.term == Term.SQUARED_DIFFERENCE:
            if pooling_of(linkage) == Pooling.MAXIMUM or space.is_squared:
                tag = Tag.SPREAD
        cdef const double* sizes = _data(clusters.sizes)
        cdef const double* tags = _data(clusters.tags)
        self.n = self.alive = len(order)
        self.linkage, self.stop_at = checked(linkage, True), 1
        self.sizes = <double*> self.reserve(self.n * sizeof(double))
        self.index = KdTree(clusters.centres, clusters.lows, order, space.term, tag, threads)
        cdef const KdLayout* tree = &self.index.tree
        with nogil:
            for i in range(self.n):
                self.sizes[i] = sizes[order[i]] if sizes else 1
                if tag == Tag.INVERSE_SIZE:
                    tag_of(tree, i)[0] = inverse_size(linkage, self.sizes[i])
                elif tags:
                    tag_of(tree, i)[0] = tags[order[i]]
            self.index.summarise_tags(0)
            self.steps_per_search = self.index.probe()
        self.query_cost = <intp> (self.steps_per_search * (tree.dims + 4) * 2)

    def stop_when(self, intp alive):
        """Boxes widen as centres move, so after enough merges a new generation pays."""
        self.stop_at = alive

    cdef bint is_spent(self) noexcept nogil:
        return self.alive <= self.stop_at

    cdef Neighbour nearest(self, intp cluster, intp worker) noexcept nogil:
        cdef Neighbour best = nearest_within(self.index, worker, cluster, INFINITY)
        return nobody() if best.index == NOBODY else best

    cdef void prefetch_cluster(self, intp cluster) noexcept nogil:
        cdef const KdLayout* tree = &self.index.tree
        cdef const double* leaf = tree.leaves + cluster // LEAF * tree.leaf_size
        cdef const double* node = tree.nodes[0] + cluster // (LEAF * FAN) * tree.node_size
        cdef intp line
        prefetch(self.sizes + cluster)
        for line in range(min(tree.leaf_size // 8, 48)):
            prefetch(leaf + 8 * line)
        for line in range(min(tree.node_size // 8, 12)):
            prefetch(node + 8 * line)

    cdef void merge(self, intp a, intp b, double height) noexcept nogil:
        cdef const KdLayout* tree = &self.index.tree
        cdef double* sizes = self.sizes
        cdef intp dims = tree.dims, k, high, low, tag = dims * LEAF
        # Moving from the heavier one keeps the step, and so its rounding, small.
        cdef intp heavy = a if sizes[a] > sizes[b] else b, light = a + b - heavy
        cdef double share = share_of(self.linkage, sizes[light], sizes[heavy])
        cdef const double* start = slot_of(tree, heavy)
        cdef const double* end = slot_of(tree, light)
        cdef double* merged = slot_of(tree, b)
        cdef double difference, step, squared = 0
        for k in range(dims):
            high, low = k * LEAF, (dims + 1 + k) * LEAF
            difference = (end[high] - start[high]) + (end[low] - start[low])
            step, squared = start[low] + share * difference, squared + difference * difference
            merged[low] = lost_in_sum(start[high], step)
            merged[high] = start[high] + step
        sizes[b] += sizes[a]
        if tree.tag == Tag.INVERSE_SIZE:
            self.index.lower_inverse_size(a, 0)
            self.index.lower_inverse_size(b, inverse_size(self.linkage, sizes[b]))
        elif tree.tag == Tag.SPREAD:
            merged[tag] = (1 - share) * (start[tag] + share * squared) + share * end[tag]
        self.index.remove(a)
        self.index.cover(b)
        self.alive -= 1

    def survivors(self):
        """The live clusters' numbers, and their centres, low parts, sizes and tags."""
        cdef const KdLayout* tree = &self.index.tree
        cdef intp dims = tree.dims, i, k, row = 0
        cdef cnp.ndarray[intp] kept = np.empty(self.alive, np.intp)
        cdef cnp.ndarray[double, ndim=3, mode="c"] centres = np.empty((2, self.alive, dims))
        cdef cnp.ndarray[double, mode="c"] sizes = np.empty(self.alive), tags = np.empty(self.alive)
        cdef const double* slot
        with nogil:
            for i in range(self.n):
                if row < self.alive:
                    kept[row] = i
                    row += slot_of(tree, i)[0] != INFINITY
            for row in range(self.alive):
                slot = slot_of(tree, kept[row])
                for k in range(dims):
                    centres[0, row, k] = slot[k * LEAF]
                    centres[1, row, k] = slot[(dims + 1 + k) * LEAF]
                sizes[row], tags[row] = self.sizes[kept[row]], slot[dims * LEAF]
        return kept, centres[0], centres[1], sizes, tags


cdef double* _data(object array) noexcept:
    return NULL if array is None else <double*> cnp.PyArray_DATA(array)

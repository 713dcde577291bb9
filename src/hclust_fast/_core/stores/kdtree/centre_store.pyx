"""A store that knows each cluster by its centre, size and spread, and searches a k-d tree.

Its distances are squared. Under Ward, centroid and median they are |c_A - c_B|^2 / (w(A) + w(B)),
where w is `inverse_size` in linkages.pxd. The mean squared distance between members is |c_A -
c_B|^2 + spread(A) + spread(B), which is average or weighted linkage under squared distances.

A centre is a rounded coordinate plus what the rounding took. Differences of nearby centres then
keep all their digits, however far from the origin they lie.
"""

from functools import partial
from itertools import accumulate

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX

from ...base.types cimport NOBODY, Neighbour, lowest_one, neighbour, nobody, prefetch, set_all
from ...formulas.linkages cimport Pooling, checked, inverse_size, is_geometric, pooling_of, share_of
from ...formulas.metrics cimport Term
from ...formulas.vector_math cimport lost_in_sum
from ...simd.dispatch cimport kdtree_kernels
from ...simd.kdtree_layout cimport FAN, LEAF, KdLayout, Packet, Search, Tag, slot_of, tag_of
from .kdtree cimport nearest_within, search_of

cdef enum:
    TASK = 1 << 14  # clusters


cdef class CentreStore(Store):
    def __init__(self, clusters, cnp.ndarray[intp] order, Linkage linkage, space, threads):
        """Cluster i is number `order[i]` of `clusters`."""
        cdef Tag tag = Tag.INVERSE_SIZE if linkage == Linkage.WARD else Tag.NO_TAG
        # Spreads say nothing about distances that are not squared, except to bound the largest.
        if not is_geometric(linkage) and space.term == Term.SQUARED_DIFFERENCE:
            if pooling_of(linkage) == Pooling.MAXIMUM or space.is_squared:
                tag = Tag.SPREAD
        self.n = self.alive = len(order)
        self.linkage, self.stop_at = checked(linkage, True), 1
        self.sizes = <double*> self.reserve(self.n * sizeof(double))
        self.index = KdTree(clusters.centres, clusters.lows, order, space.term, tag, threads)
        self.has_batches, self.asks_centres = True, clusters.members is None
        threads.split(partial(self._set_sizes, clusters.sizes, clusters.tags), self.n, TASK)
        with nogil:
            self.index.summarise_tags(1)
            self.steps_per_search = self.index.probe()
        self.query_cost = <intp> (self.steps_per_search * (self.index.tree.dims + 4) * 2)

    def _set_sizes(self, old_sizes, old_tags, intp start, intp stop, intp worker):
        cdef const KdLayout* tree = &self.index.tree
        cdef const intp* order = self.index.order
        cdef const double* sizes = _data(old_sizes)
        cdef const double* tags = _data(old_tags)
        cdef intp i
        with nogil:
            for i in range(start, stop):
                self.sizes[i] = sizes[order[i]] if sizes else 1
                if tree.tag == Tag.INVERSE_SIZE:
                    tag_of(tree, i)[0] = inverse_size(self.linkage, self.sizes[i])
                elif tags:
                    tag_of(tree, i)[0] = tags[order[i]]
            if tree.tag != Tag.NO_TAG:
                for i in range(start // LEAF, (stop + LEAF - 1) // LEAF):
                    self.index.summarise(0, i)

    def stop_when(self, intp alive):
        """Boxes widen as centres move, so after enough merges a new generation pays."""
        self.stop_at = alive

    cdef bint is_spent(self) noexcept nogil:
        cdef intp merges = self.n - self.alive - self.credited
        self.credited += merges
        return not self.index.refill(merges) or self.alive <= self.stop_at

    cdef Neighbour nearest(self, intp cluster, intp worker) noexcept nogil:
        cdef Neighbour best = nearest_within(self.index, worker, cluster, INFINITY)
        return nobody() if best.index == NOBODY else best

    cdef void ask_range(self, intp start, intp stop, intp worker) noexcept nogil:
        """Clusters of one leaf that follow each other search as a packet."""
        cdef const intp* asking = self.asking
        cdef Packet packet
        cdef intp end, cluster, lane, lanes
        if not self.asks_centres:
            Store.ask_range(self, start, stop, worker)
            return
        while start < stop:
            packet.leaf, lanes, end = (asking[start] if asking else start) // LEAF, 0, start
            while end < stop:
                cluster = asking[end] if asking else end
                if cluster // LEAF != packet.leaf:
                    self.prefetch_cluster(cluster)
                    break
                lanes, end = lanes | <intp> 1 << cluster % LEAF, end + 1
            if end - start < self.index.packets_from:
                Store.ask_range(self, start, end, worker)
            else:
                packet.lanes = lanes
                set_all(packet.distances, LEAF, INFINITY)
                kdtree_kernels.search_packet(
                    &self.index.tree, search_of(self.index, worker), &packet
                )
                while lanes:
                    lane, lanes = lowest_one(lanes), lanes & (lanes - 1)
                    self.answers[packet.leaf * LEAF + lane] = (
                        nobody() if packet.nearest[lane] == NOBODY
                        else neighbour(packet.distances[lane], packet.nearest[lane])
                    )
            start = end

    cdef void prefetch_cluster(self, intp cluster) noexcept nogil:
        cdef const KdLayout* tree = &self.index.tree
        cdef const double* leaf = tree.leaves + cluster // LEAF * tree.leaf_size
        cdef const double* node = tree.nodes[0] + cluster // (LEAF * FAN) * tree.node_size
        cdef intp line
        prefetch(self.sizes + cluster)
        if self.index.is_deferred:  # no search will follow
            for line in range(min(2 * tree.dims + 1, 48)):
                prefetch(slot_of(tree, cluster) + line * LEAF)
            return
        for line in range(min(tree.leaf_size // 8, 48)):
            prefetch(leaf + 8 * line)
        for line in range(min(tree.node_size // 8, 12)):
            prefetch(node + 8 * line)

    cdef intp list_near(
        self, intp a, intp b, double radius, Neighbour* out, intp room, intp worker
    ) noexcept nogil:
        cdef Search* search = search_of(self.index, worker)
        self.centre_of_union(a, b, search.point, search.point + self.index.tree.dims, 1)
        search.item, search.best, search.found = b, neighbour(radius, NOBODY), out
        search.is_placed, search.most_found = True, room - LEAF - 1
        kdtree_kernels.search(&self.index.tree, search)
        search.is_placed, search.most_found = False, INT64_MAX
        return search.found_count if search.found_count < room - LEAF else -1

    cdef double centre_of_union(
        self, intp a, intp b, double* highs, double* lows, intp stride
    ) noexcept nogil:
        """Write the centre, and give the spread."""
        cdef const KdLayout* tree = &self.index.tree
        cdef const double* sizes = self.sizes
        cdef intp dims = tree.dims, k, high, low, tag = dims * LEAF
        # Moving from the heavier one keeps the step, and so its rounding, small.
        cdef intp heavy = a if sizes[a] > sizes[b] else b, light = a + b - heavy
        cdef double share = share_of(self.linkage, sizes[light], sizes[heavy])
        cdef const double* start = slot_of(tree, heavy)
        cdef const double* end = slot_of(tree, light)
        cdef double difference, step, squared = 0
        for k in range(dims):
            high, low = k * LEAF, (dims + 1 + k) * LEAF
            difference = (end[high] - start[high]) + (end[low] - start[low])
            step, squared = start[low] + share * difference, squared + difference * difference
            lows[k * stride] = lost_in_sum(start[high], step)
            highs[k * stride] = start[high] + step
        if tree.tag != Tag.SPREAD:
            return 0
        return (1 - share) * (start[tag] + share * squared) + share * end[tag]

    cdef void merge(self, intp a, intp b, double height) noexcept nogil:
        cdef const KdLayout* tree = &self.index.tree
        cdef double* tag = tag_of(tree, b)
        cdef double spread = self.centre_of_union(a, b, slot_of(tree, b), tag + LEAF, LEAF)
        self.sizes[b] += self.sizes[a]
        if tree.tag == Tag.INVERSE_SIZE:
            self.index.lower_inverse_size(a, 0)
            self.index.lower_inverse_size(b, inverse_size(self.linkage, self.sizes[b]))
        elif tree.tag == Tag.SPREAD:
            tag[0] = spread
        if a // LEAF == b // LEAF:  # which leaves no box empty
            slot_of(tree, a)[0] = INFINITY
        else:
            self.index.remove(a)
        self.index.cover(b)
        if not self.index.is_deferred:
            self.alive -= 1

    cdef void start_batch(self) noexcept nogil:
        self.index.is_deferred = True

    cdef int finish_batch(self, intp merges) except -1:
        self.alive -= merges
        if self.alive > self.stop_at:  # or nobody will ask again
            self.index.refit()
        self.index.is_deferred = False
        return 0

    def survivors(self):
        """The live clusters' numbers, and their centres, low parts, sizes and tags."""
        threads, centres = self.index.threads, np.empty((2, self.alive, self.index.tree.dims))
        result = np.empty(self.alive, np.intp), centres[0], centres[1], *np.empty((2, self.alive))
        firsts = [0, *accumulate(threads.split(self._count_alive, self.n, TASK))]
        threads.split(partial(self._copy_alive, result, firsts), self.n, TASK)
        return result

    def _count_alive(self, intp start, intp stop, intp worker):
        cdef const KdLayout* tree = &self.index.tree
        cdef intp leaf, lane, count = 0
        with nogil:
            for leaf in range(start // LEAF, (stop + LEAF - 1) // LEAF):
                for lane in range(LEAF):
                    count += slot_of(tree, leaf * LEAF)[lane] != INFINITY
        return count

    def _copy_alive(self, tuple result, list firsts, intp start, intp stop, intp worker):
        cdef const KdLayout* tree = &self.index.tree
        cdef intp* kept = <intp*> cnp.PyArray_DATA(result[0])
        cdef double* highs = _data(result[1])
        cdef double* lows = _data(result[2])
        cdef double* sizes = _data(result[3])
        cdef double* tags = _data(result[4])
        cdef intp first = firsts[start // TASK], last = firsts[start // TASK + 1]
        cdef intp dims = tree.dims, i = start, row = first, k
        cdef const double* slot
        with nogil:
            while row < last:
                kept[row] = i
                row, i = row + (slot_of(tree, i)[0] != INFINITY), i + 1
            for row in range(first, last):
                slot = slot_of(tree, kept[row])
                for k in range(dims):
                    highs[row * dims + k] = slot[k * LEAF]
                    lows[row * dims + k] = slot[(dims + 1 + k) * LEAF]
                sizes[row], tags[row] = self.sizes[kept[row]], slot[dims * LEAF]


cdef double* _data(object array) noexcept:
    return NULL if array is None else <double*> cnp.PyArray_DATA(array)

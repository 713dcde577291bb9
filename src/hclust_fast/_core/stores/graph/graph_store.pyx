"""A store in which only clusters that a graph links may merge, by the links' own lengths.

Two links to one cluster combine by Lance-Williams, and a lone one stays, or combines with the
length of a missing link if that has one. A merge walks the links of both sides, which is the
quickest way until a hub or a giant takes in one cluster after another. The store is then spent, and
`link_heaps` goes on. Single linkage needs no store.

Kruskal (1956), On the shortest spanning subtree of a graph and the traveling salesman problem.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY

from ...algorithms.merge_log cimport MergeLog, record
from ...base.arena cimport Arena
from ...base.interrupts cimport poll_signals
from ...base.types cimport NOBODY, Neighbour, find_root, is_nearer, neighbour, nobody, prefetch
from ...distances.matrix cimport Matrix, entry
from ...distances.pairwise cimport SCRATCH_ROWS, Distances
from ...formulas.linkages cimport after_merge, checked, share_of
from .links cimport Link, mixed

from . import pair_list

cnp.import_array()

cdef enum:
    HEAP_COST = 32  # of moving one link in `link_heaps`, in arcs that are walked here
    NEARBY = 64     # arcs


def components(intp n, cnp.ndarray[intp, ndim=2] links):
    """For each item, one that stands for its component."""
    cdef cnp.ndarray[intp] roots = np.arange(n)
    cdef intp* parent = &roots[0]
    cdef intp t
    with nogil:
        for t in range(links.shape[0]):
            parent[find_root(parent, links[t, 0])] = find_root(parent, links[t, 1])
        for t in range(n):
            parent[t] = find_root(parent, t)
    return roots


def shortest_forest(intp n, cnp.ndarray[intp, ndim=2] links, cnp.ndarray[double] lengths):
    """Which links make a minimum spanning forest, by length. The earlier link wins a tie."""
    cdef Arena memory = Arena()
    cdef intp* parent = memory.sequence(n)
    cdef cnp.ndarray[intp] order = np.argsort(lengths, kind="stable")
    cdef intp t, a, b, count = 0, work = 0
    with nogil:
        for t in range(order.shape[0]):
            poll_signals(&work, 1, 1 << 18)
            a, b = find_root(parent, links[order[t], 0]), find_root(parent, links[order[t], 1])
            if a != b:
                parent[min(a, b)], order[count] = max(a, b), order[t]
                count += 1
    return order[:count]


def record_all(cnp.ndarray[intp, ndim=2] links, cnp.ndarray[double] lengths, MergeLog merges):
    cdef intp t
    for t in range(links.shape[0]):
        record(merges, links[t, 0], links[t, 1], lengths[t])


def measure(source, cnp.ndarray[intp, ndim=2] links):
    """The links' lengths, from a `Matrix` or from `Distances`."""
    cdef Matrix matrix = source if isinstance(source, Matrix) else None
    cdef Distances distances = source if matrix is None else None
    cdef cnp.ndarray[double] lengths = np.empty(len(links))
    cdef Arena memory = Arena()
    cdef intp d = 0 if matrix else distances.formula.features, t, i, j
    cdef double* scratch = memory.doubles(SCRATCH_ROWS * d, 0)
    with nogil:
        for t in range(links.shape[0]):
            i, j = links[t, 0], links[t, 1]
            if matrix is None:
                lengths[t] = distances.between(i, distances.pick_up(i, scratch), j, scratch)
                distances.put_down(i, scratch)
            else:
                lengths[t] = entry(matrix, i, j)
    return lengths


def as_links(ends, lengths):
    """An array of `LINK`."""
    array = np.empty(len(ends), pair_list.LINK)
    array["ends"], array["length"] = ends, lengths
    return array


cdef class GraphStore(Store):
    def __init__(
        self, cnp.ndarray array, cnp.ndarray[double] sizes, Linkage linkage, absent, intp patience
    ):
        """Takes distinct links, as an array of `LINK`. With `absent` None, a lone link stays.

        The store is spent once it has walked `patience` more arcs than heaps would have cost.
        """
        cdef intp n = len(sizes), t, side, i, other, work = 0
        cdef const Link* links = <Link*> cnp.PyArray_DATA(array)
        self.n, self.linkage, self.link_count = n, checked(linkage, True), len(array)
        self.fills_in, self.absent = absent is not None, INFINITY if absent is None else absent
        self.credit = self.most_credit = patience
        self.arcs = <Arc*> self.reserve(2 * self.link_count * sizeof(Arc))
        self.first = <int*> self.reserve(n * sizeof(int))
        self.arc_to, self.sizes = <int*> self.reserve(n * sizeof(int)), self.doubles(n, 0)
        with nogil:
            for i in range(n):
                self.first[i], self.arc_to[i], self.sizes[i] = NOBODY, NOBODY, sizes[i]
            for t in range(self.link_count):
                poll_signals(&work, 1, 1 << 18)
                for side in range(2):
                    i, other = links[t].ends[side], links[t].ends[1 - side]
                    self.arcs[2 * t + side] = Arc(other, self.first[i], links[t].length)
                    self.first[i] = 2 * t + side

    cdef Neighbour nearest(self, intp cluster, intp worker) noexcept nogil:
        cdef Neighbour best = nobody(), found
        cdef int* place = self.first + cluster
        cdef Arc* arc
        cdef intp walked = 0
        while place[0] != NOBODY:
            arc = self.arcs + place[0]
            prefetch(arc + NEARBY)  # an item's links are listed together, or with its neighbours'
            prefetch(arc - NEARBY)
            if arc.target == NOBODY:
                place[0] = arc.next
                continue
            found, place, walked = neighbour(arc.length, arc.target), &arc.next, walked + 1
            if is_nearer(found, best):
                best = found
        self.query_cost, self.merge_cost = self.merge_cost + 64 + 16 * walked, 0
        self.walked, self.credit = walked, self.credit - walked
        return best

    cdef bint accepts(self, intp a, intp b) noexcept nogil:
        return self.credit >= 0

    cdef void prefetch_cluster(self, intp cluster) noexcept nogil:
        prefetch(self.arcs + self.first[cluster])
        prefetch(self.sizes + cluster)

    cdef void merge(self, intp a, intp b, double height) noexcept nogil:
        self.prefetch_cluster(a)
        self.prefetch_cluster(b)
        self.join_lists(a, b, height)
        cdef intp arc = self.first[b]
        while arc != NOBODY:
            self.arc_to[self.arcs[arc].target] = NOBODY
            if self.fills_in and self.arcs[arc].length >= self.absent:
                self.arcs[arc].target = self.arcs[arc ^ 1].target = NOBODY
            self.arcs[arc ^ 1].length, arc = self.arcs[arc].length, self.arcs[arc].next

    cdef void join_lists(self, intp a, intp b, double height) noexcept nogil:
        """Leave `b` one arc to each neighbour of either, which `arc_to` names. `a` may be `b`."""
        cdef Arc* arcs = self.arcs
        cdef intp side, arc, following, other, twin, kept = NOBODY
        cdef intp[2] counts = [0, 0]
        cdef double[2] shares = [0, 0]
        if self.fills_in:
            shares[0] = share_of(self.linkage, self.sizes[b], self.sizes[a])
            shares[1] = share_of(self.linkage, self.sizes[a], self.sizes[b])
        for side in range(1 + (a != b)):
            following = self.first[a if side else b]
            while following != NOBODY:
                arc, following = following, arcs[following].next
                other = arcs[arc].target
                if other == NOBODY:
                    continue
                twin, counts[side] = self.arc_to[other], counts[side] + 1
                if twin == NOBODY and other != a and other != b:
                    self.arc_to[other], arcs[arc].next, arcs[arc ^ 1].target = arc, kept, b
                    kept = arc
                    if self.fills_in:  # the arc back keeps the old length, in case of a twin
                        arcs[arc].length = mixed(
                            self.linkage, arcs[arc].length, shares[side], self.absent,
                            shares[1 - side],
                        )
                    continue
                arcs[arc].target = arcs[arc ^ 1].target = NOBODY
                if twin != NOBODY and self.fills_in:
                    arcs[twin].length = mixed(
                        self.linkage, arcs[arc].length, shares[1], arcs[twin ^ 1].length, shares[0]
                    )
                elif twin != NOBODY and not self.squared:
                    arcs[twin].length = after_merge(
                        self.linkage, arcs[arc].length, arcs[twin].length, height, self.sizes[a],
                        self.sizes[b], 0, 0,
                    )
        self.first[a], self.first[b] = NOBODY, kept
        if a != b:
            self.sizes[b] += self.sizes[a]
        self.merge_cost += 64 * (counts[0] + counts[1] + 4)
        self.credit += HEAP_COST * (min(counts[0], counts[1]) + 1) - counts[0] - counts[1]
        self.credit = min(self.credit, self.most_credit)

    def remainder(self):
        """The links that are left, as an array of `LINK`, and the clusters' sizes."""
        cdef intp t, count = 0
        cdef Arc* arcs = self.arcs
        with nogil:
            for t in range(self.link_count):
                count += arcs[2 * t].target != NOBODY
        array = np.empty(count, pair_list.LINK)
        cdef Link* link = <Link*> cnp.PyArray_DATA(array)
        cdef cnp.ndarray[double] sizes = np.empty(self.n)
        with nogil:
            for t in range(self.link_count):
                if arcs[2 * t].target != NOBODY:
                    link.ends[0], link.ends[1] = arcs[2 * t + 1].target, arcs[2 * t].target
                    link.length = arcs[2 * t].length
                    link += 1
            for t in range(self.n):
                sizes[t] = self.sizes[t]
        return array, sizes

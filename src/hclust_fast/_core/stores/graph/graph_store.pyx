"""A store in which only clusters that a graph links may merge.

Ward, centroid and median compare the linked clusters' centres. The other linkages know only the
links' own lengths: two links to one cluster combine by Lance-Williams, and a lone one stays.
Single linkage needs no store: `span` takes the links in order of length.

Kruskal (1956), On the shortest spanning subtree of a graph and the traveling salesman problem.
"""

import numpy as np

cimport numpy as cnp

from ...algorithms.merge_log cimport MergeLog, poll, record
from ...algorithms.store cimport Store
from ...base.arena cimport Arena
from ...base.interrupts cimport poll_signals
from ...base.types cimport (
    NOBODY, Neighbour, find_root, intp, is_nearer, neighbour, nobody, prefetch,
)
from ...distances.matrix cimport Matrix, entry
from ...distances.pairwise cimport SCRATCH_ROWS, Distances
from ...formulas.linkages cimport Linkage, after_merge, checked
from ..anchored_centres cimport AnchoredCentres, CentreScratch, prefetch_centre, prefetch_names

cdef struct Arc:  # arcs 2e and 2e + 1 are the two directions of link e
    int target    # NOBODY once the link is gone
    int next
    double length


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


def span(cnp.ndarray[intp, ndim=2] links, cnp.ndarray[double] lengths, MergeLog merges):
    """Single linkage by Kruskal's rule, which unlike the store never visits a giant's links."""
    cdef Arena memory = Arena()
    cdef intp* parent = memory.sequence(merges.observations)
    cdef cnp.ndarray[intp] order = np.argsort(lengths, kind="stable")
    cdef intp t, a, b, work = 0
    with nogil:
        for t in range(order.shape[0]):
            poll(merges, &work, 32)
            a, b = find_root(parent, links[order[t], 0]), find_root(parent, links[order[t], 1])
            if a != b:
                parent[min(a, b)] = max(a, b)
                record(merges, a, b, lengths[order[t]])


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


cdef class GraphStore(Store):
    cdef Linkage linkage
    cdef AnchoredCentres centres
    cdef CentreScratch scratch
    cdef Arc* arcs
    cdef int* first   # by cluster
    cdef intp* arc_to  # by cluster, during a merge
    cdef double* sizes
    cdef intp link_cost, merge_cost  # a giant has many links, so each step counts its own

    def __init__(
        self, cnp.ndarray[intp, ndim=2] links, cnp.ndarray[double] lengths, Linkage linkage,
        cnp.ndarray[double] sizes, AnchoredCentres centres,
    ):
        """The links are distinct and connect all items. With `centres`, `lengths` is not read."""
        cdef intp n = len(sizes), t, side, i, work = 0
        cdef double length
        self.n, self.linkage, self.centres = n, checked(linkage, True), centres
        self.squared, self.link_cost = centres is not None, 64
        self.arcs = <Arc*> self.reserve(2 * len(links) * sizeof(Arc))
        self.first = <int*> self.reserve(n * sizeof(int))
        self.arc_to, self.sizes = self.indices(n, NOBODY), self.doubles(n, 0)
        if self.squared:
            self.scratch = centres.scratch(self)
            self.link_cost *= centres.features // 16 + 1
        with nogil:
            for i in range(n):
                self.first[i], self.sizes[i] = NOBODY, sizes[i]
            for t in range(links.shape[0]):
                poll_signals(&work, self.link_cost, 1 << 22)
                if self.squared:
                    length = centres.distance(links[t, 0], links[t, 1], &self.scratch)
                else:
                    length = lengths[t]
                for side in range(2):
                    i = links[t, side]
                    self.arcs[2 * t + side] = Arc(links[t, 1 - side], self.first[i], length)
                    self.first[i] = 2 * t + side

    cdef Neighbour nearest(self, intp cluster, intp worker) noexcept nogil:
        cdef Neighbour best = nobody(), found
        cdef int* place = self.first + cluster
        cdef Arc* arc
        self.query_cost, self.merge_cost = self.merge_cost + 64, 0
        while place[0] != NOBODY:
            arc, self.query_cost = self.arcs + place[0], self.query_cost + 16
            if arc.target == NOBODY:
                place[0] = arc.next
                continue
            found, place = neighbour(arc.length, arc.target), &arc.next
            if is_nearer(found, best):
                best = found
        return best

    cdef void prefetch_cluster(self, intp cluster) noexcept nogil:
        prefetch(self.arcs + self.first[cluster])
        prefetch(self.sizes + cluster)
        if self.squared:
            prefetch_names(self.centres, cluster)
            prefetch(self.centres.partition.members + cluster)

    cdef void merge(self, intp a, intp b, double height) noexcept nogil:
        cdef Arc* arcs = self.arcs
        cdef intp side, arc, following, other, twin, kept = NOBODY
        self.prefetch_cluster(a)
        self.prefetch_cluster(b)
        for side in range(2):
            following = self.first[a if side else b]
            while following != NOBODY:
                arc, following = following, arcs[following].next
                other = arcs[arc].target
                if other == NOBODY or other == a or other == b:
                    continue
                twin = self.arc_to[other]
                if twin == NOBODY:
                    self.arc_to[other], arcs[arc].next, arcs[arc ^ 1].target = arc, kept, b
                    kept = arc
                    if self.squared:
                        prefetch_names(self.centres, other)
                    continue
                arcs[arc ^ 1].target = NOBODY
                if not self.squared:
                    arcs[twin].length = after_merge(
                        self.linkage, arcs[arc].length, arcs[twin].length, height, self.sizes[a],
                        self.sizes[b], 0, 0,
                    )
        self.first[b], self.sizes[b] = kept, self.sizes[a] + self.sizes[b]
        if self.squared:
            arc = kept
            while arc != NOBODY:
                prefetch_centre(self.centres, arcs[arc].target)
                arc = arcs[arc].next
            self.centres.merge(a, b, &self.scratch)
        self.merge_cost = 4 * self.link_cost
        while kept != NOBODY:
            other, self.merge_cost = arcs[kept].target, self.merge_cost + self.link_cost
            if self.squared:
                arcs[kept].length = self.centres.distance(b, other, &self.scratch)
            self.arc_to[other], arcs[kept ^ 1].length = NOBODY, arcs[kept].length
            kept = arcs[kept].next

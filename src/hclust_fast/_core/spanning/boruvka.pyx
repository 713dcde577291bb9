"""Single linkage by Boruvka's rounds: every component takes its shortest edge.

A component joins the one that its edge leads to, and takes that one's leader. Every edge out of a
component is then at least as long as the path from its end to the leader, so the leader can stand
for any end, here and on a matrix of the components.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY

from ..base.types cimport NOBODY, Neighbour, find_root, intp, is_nearer, lowest_one, neighbour, nobody
from ..stores.matrix.close_pairs cimport ClosePairs
from ..simd.dispatch cimport kdtree_kernels
from ..stores.kdtree.kdtree cimport KdTree, search_of
from ..algorithms.merge_log cimport MergeLog, record
from ..stores.matrix.contraction cimport Groups
from ..simd.kdtree_layout cimport LEAF, MIXED, Search, Tag, KdLayout, summary_of, tag_of
from ..base.arena cimport Arena

cnp.import_array()

cdef enum:
    RECENT = 256


cdef inline bint _join(intp* parent, intp leader, Neighbour edge, MergeLog merges) noexcept nogil:
    """False when the edge closes a circle, which only equal edges can."""
    cdef intp other = find_root(parent, edge.index)
    if other != leader:
        parent[leader] = other
        record(merges, leader, other, edge.distance)
    return other != leader


def contract(ClosePairs close, cnp.ndarray[double] sizes, MergeLog merges):
    """Run on lists of close pairs, for as long as the lists prove an edge to be the shortest."""
    cdef intp n = close.n, i, t, own, joined = 1
    cdef Groups groups = Groups(sizes)
    cdef Arena memory = Arena()
    cdef intp* leader = groups.leader
    cdef intp* parent = memory.sequence(n)
    cdef Neighbour* shortest = <Neighbour*> memory.reserve(n * sizeof(Neighbour))
    cdef double* radius = memory.doubles(n, 0)  # the smallest of a component's members'
    cdef intp* is_inside = memory.indices(n, False)  # the item's whole list is in its component
    with nogil:
        while joined:
            for i in range(n):
                shortest[i], radius[i] = nobody(), INFINITY
            for i in range(n):
                own = leader[i]
                radius[own] = min(radius[own], close.radius[i])
                if is_inside[i]:
                    continue
                is_inside[i] = True
                for t in range(close.starts[i], close.starts[i + 1]):
                    if leader[close.lists[t].index] != own:
                        is_inside[i] = False
                        if is_nearer(close.lists[t], shortest[own]):
                            shortest[own] = close.lists[t]
            joined = 0
            for own in range(n):
                if shortest[own].index != NOBODY and shortest[own].distance <= radius[own]:
                    joined += _join(parent, own, shortest[own], merges)
            for i in range(n):
                leader[i] = find_root(parent, i)
    return groups


cdef class TreeSpanning(Arena):
    """Finds the edges in a k-d tree. Lengths are sums of terms, without the metric's finish."""

    cdef KdTree index
    cdef intp n, leaves, workers
    cdef readonly intp components
    cdef readonly double steps_per_search
    cdef readonly object leaders  # by point
    cdef intp* leader
    cdef intp* parent
    cdef intp* roots
    cdef Neighbour* nearest   # by point: outside its component, or NOBODY and a lower bound
    cdef Neighbour* shortest  # by leader
    cdef intp* known          # by leaf: a bit for each point that has its nearest

    def __init__(self, points, order, space, threads):
        """Point i is row `order[i]`."""
        cdef intp n = len(order), i
        self.n = self.components = n
        self.workers = threads.workers
        self.index = KdTree()
        self.index.plant(points, None, order, space.term, Tag.COMPONENT, threads)
        self.leaders = np.arange(n)
        self.leader = <intp*> cnp.PyArray_DATA(self.leaders)
        self.parent, self.roots = self.sequence(n), self.sequence(n)
        self.leaves = (n + LEAF - 1) // LEAF
        self.known = self.indices(self.leaves, 0)
        self.nearest = <Neighbour*> self.reserve(n * sizeof(Neighbour))
        self.shortest = <Neighbour*> self.reserve(n * sizeof(Neighbour))
        with nogil:
            for i in range(n):
                tag_of(&self.index.tree, i)[0] = i
                self.nearest[i] = neighbour(0, NOBODY)
                self.shortest[i] = neighbour(INFINITY, NOBODY)
            self.index.summarise_tags(0)
            self.steps_per_search = self.index.probe()

    def join_round(self, MergeLog merges, threads):
        """At least halve the components. Gives the leaves and nodes that it took."""
        cdef intp t, kept = 0, steps = 0, root, dims = self.index.tree.dims
        cdef intp task = <intp> ((1 << 14) / (self.steps_per_search * (dims + 4))) + 1
        threads.split(self.search_some, self.leaves, task)
        with nogil:
            self.find_shortest()
            for t in range(self.components):
                _join(self.parent, self.roots[t], self.shortest[self.roots[t]], merges)
            for t in range(self.components):
                root = self.roots[kept] = self.roots[t]
                self.parent[root] = find_root(self.parent, root)
                self.shortest[root] = neighbour(INFINITY, NOBODY)
                kept += self.parent[root] == root
            self.components = kept
            for t in range(self.workers):
                steps += search_of(self.index, t).steps
                search_of(self.index, t).steps = 0
        threads.split(self.relabel, self.leaves, 1024)
        if kept > 1:
            threads.split(self.forget_inner_edges, self.leaves, 1024)
            with nogil:
                self.index.summarise_tags(1)
                self.find_shortest()
        return steps

    def search_some(self, intp start, intp stop, intp worker):
        """Only a point that might beat its component's shortest known edge has to search."""
        cdef Search* search = search_of(self.index, worker)
        cdef Neighbour recent[RECENT]  # what this task has found, by component
        cdef Neighbour* own
        cdef intp i, leader
        with nogil:
            for i in range(RECENT):
                recent[i].index = NOBODY
            for i in range(start * LEAF, min(stop * LEAF, self.n)):
                leader = self.leader[i]
                if self.nearest[i].index != NOBODY:
                    continue
                own = recent + <size_t> leader % RECENT
                if own.index != leader:
                    own[0] = neighbour(self.shortest[leader].distance, leader)
                if self.nearest[i].distance >= own.distance:
                    continue
                search.item, search.best, search.found = i, neighbour(own.distance, NOBODY), NULL
                kdtree_kernels.search(&self.index.tree, search)
                own.distance, self.nearest[i] = search.best.distance, search.best
                if search.best.index == NOBODY:
                    self.nearest[i].distance = search.beyond
                else:
                    self.known[<size_t> i // LEAF] |= <intp> 1 << <size_t> i % LEAF

    cdef void find_shortest(self) noexcept nogil:
        cdef const Neighbour* nearest = self.nearest
        cdef Neighbour* shortest
        cdef intp leaf, lanes, i, is_shorter
        for leaf in range(self.leaves):
            lanes = self.known[leaf]
            while lanes:  # without a branch on the lengths, which would be mispredicted
                i, lanes = leaf * LEAF + lowest_one(lanes), lanes & (lanes - 1)
                shortest = self.shortest + self.leader[i]
                is_shorter = -<intp> (nearest[i].distance < shortest.distance)
                shortest.index ^= (shortest.index ^ nearest[i].index) & is_shorter
                shortest.distance = min(shortest.distance, nearest[i].distance)

    def relabel(self, intp start, intp stop, intp worker):
        cdef const KdLayout* tree = &self.index.tree
        cdef const intp* parent = self.parent
        cdef intp* leaders
        cdef double* tags
        cdef intp leaf, lane, only, differences
        with nogil:
            for leaf in range(start, stop):
                only = <intp> summary_of(tree, 0, leaf)[0]
                if only != MIXED and parent[only] == only:
                    continue
                leaders, tags = self.leader + leaf * LEAF, tag_of(tree, leaf * LEAF)
                only, differences = parent[leaders[0]], 0
                for lane in range(min(self.n - leaf * LEAF, <intp> LEAF)):
                    tags[lane] = leaders[lane] = parent[leaders[lane]]
                    differences |= leaders[lane] ^ only
                summary_of(tree, 0, leaf)[0] = <intp> MIXED if differences else only

    def forget_inner_edges(self, intp start, intp stop, intp worker):
        cdef intp leaf, lanes, lane, i, is_inner
        with nogil:
            for leaf in range(start, stop):
                lanes = self.known[leaf]
                while lanes:
                    lane, lanes = lowest_one(lanes), lanes & (lanes - 1)
                    i = leaf * LEAF + lane
                    is_inner = self.leader[self.nearest[i].index] == self.leader[i]
                    self.nearest[i].index |= -is_inner
                    self.known[leaf] ^= is_inner << lane

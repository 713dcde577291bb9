"""Single linkage by Boruvka's rounds, in which every component takes its shortest edge.

1. The shortest edge out of a component is in a minimum spanning tree. `TreeSpanning.join_round`
   finds it in a k-d tree.
2. No unlisted edge is shorter than the least radius of the component's members. So `contract` takes
   a listed edge only if it is no longer than that.
3. Only equal edges can close a cycle, and `_join` drops the one that would.
4. `_join` gives a component the leader of the one that its edge leads to. Every edge out of a
   component is then at least as long as each edge on the path from its end to the leader.
5. By 4, an end and its leader are in one cluster at the height of the edge. So `_join` may record
   leaders in place of ends, and so may a later algorithm on the matrix of the components.

Boruvka (1926), O jistem problemu minimalnim.
Kruskal (1956), On the shortest spanning subtree of a graph and the traveling salesman problem.
Gower and Ross (1969), Minimum spanning trees and single linkage cluster analysis.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY

from ..algorithms.merge_log cimport MergeLog, record
from ..base.arena cimport Arena
from ..base.types cimport (
    NOBODY, Neighbour, find_root, intp, is_nearer, lowest_one, neighbour, nobody,
)
from ..simd.kdtree_layout cimport LEAF, MIXED, KdLayout, Search, Tag, summary_of, tag_of
from ..stores.kdtree.kdtree cimport KdTree, nearest_within, search_of
from ..stores.matrix.close_pairs cimport ClosePairs
from ..stores.matrix.contraction cimport Groups
from ..stores.tiles.neighbour_lists cimport Entry, NeighbourLists, list_of

cdef enum:
    RECENT = 256


cdef inline bint _join(intp* parent, intp leader, Neighbour edge, MergeLog merges) noexcept nogil:
    """False when the edge closes a cycle, which only equal edges can."""
    cdef intp other = find_root(parent, edge.index)
    if other != leader:
        parent[leader] = other
        record(merges, leader, other, edge.distance)
    return other != leader


def as_close_pairs(NeighbourLists lists):
    """What `contract` takes, from lists that are exact inside their radii."""
    cdef ClosePairs close = ClosePairs.__new__(ClosePairs)
    cdef intp owner, t
    cdef Entry entry
    close.n, close.radius = lists.n, <double*> close.hold(lists.radii)
    close.starts = close.indices(lists.n + 1, 0)
    for owner in range(lists.n):
        close.starts[owner + 1] = close.starts[owner] + lists.counts[owner]
    close.lists = <Neighbour*> close.reserve(close.starts[lists.n] * sizeof(Neighbour))
    for owner in range(lists.n):
        for t in range(lists.counts[owner]):
            entry = list_of(lists, owner)[t]
            close.lists[close.starts[owner] + t] = neighbour(entry.value, entry.node)
    return close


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


def listed_forest(NeighbourLists lists, cnp.ndarray[intp] labels, intp count):
    """A minimum spanning forest of the exact entries between components, by Kruskal's algorithm.

    It gives the edges' ends and lengths, each component's place in the order of the leaves, and
    the height that parts each place from the next.
    """
    cdef Arena memory = Arena()
    cdef intp most = 0, found = 0, owner, t, a, b
    cdef Entry entry
    for owner in range(lists.n):
        for t in range(lists.counts[owner]):
            most += labels[list_of(lists, owner)[t].node] != labels[owner]
    cdef cnp.ndarray[intp, ndim=2] ends = np.empty((most, 2), np.intp)
    cdef cnp.ndarray[double] lengths = np.empty(most), gaps = np.empty(count)
    for owner in range(lists.n):
        for t in range(lists.counts[owner]):
            entry = list_of(lists, owner)[t]
            if entry.is_exact and labels[entry.node] != labels[owner]:
                ends[found, 0], ends[found, 1] = labels[owner], labels[entry.node]
                lengths[found], found = entry.value, found + 1
    cdef cnp.ndarray[intp] order = np.argsort(lengths[:found], kind="stable")
    cdef cnp.ndarray[intp] places = np.empty(count, np.intp)
    cdef intp* parent = memory.sequence(count)  # a root is the first of its leaves
    cdef intp* last = memory.sequence(count)
    cdef intp* following = memory.indices(count, NOBODY)
    cdef double* gap_after = memory.doubles(count, INFINITY)
    found = 0
    for t in range(len(order)):
        a, b = find_root(parent, ends[order[t], 0]), find_root(parent, ends[order[t], 1])
        if a != b:
            following[last[a]], gap_after[last[a]] = b, lengths[order[t]]
            parent[b], last[a], order[found] = a, last[b], order[t]
            found += 1
    t = 0
    for a in range(count):
        b = a if parent[a] == a else NOBODY
        while b != NOBODY:
            places[b], gaps[t] = t, gap_after[b]
            b, t = following[b], t + 1
    return ends[order[:found]], lengths[order[:found]], places, gaps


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
        self.index = KdTree(points, None, order, space.term, Tag.COMPONENT, threads)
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
        threads.split(self._search_some, self.leaves, task)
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
        threads.split(self._relabel, self.leaves, 1024)
        if kept > 1:
            threads.split(self._forget_inner_edges, self.leaves, 1024)
            with nogil:
                self.index.summarise_tags(1)
                self.find_shortest()
        return steps

    def _search_some(self, intp start, intp stop, intp worker):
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
                self.nearest[i] = nearest_within(self.index, worker, i, own.distance)
                own.distance = self.nearest[i].distance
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

    def _relabel(self, intp start, intp stop, intp worker):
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

    def _forget_inner_edges(self, intp start, intp stop, intp worker):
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

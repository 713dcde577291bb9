"""Single linkage by Boruvka's rounds, in which every component takes its shortest edge.

1. The shortest edge out of a component is in a minimum spanning tree. tree_spanning.pyx finds it in
   a k-d tree.
2. No unlisted edge is shorter than the least radius of the component's members. So `contract` takes
   a listed edge only if it is no longer than that.
3. Only equal edges can close a cycle, and `join` drops the one that would.
4. `join` gives a component the leader of the one that its edge leads to. Every edge out of a
   component is then at least as long as each edge on the path from its end to the leader.
5. By 4, an end and its leader are in one cluster at the height of the edge. So `join` may record
   leaders in place of ends, and so may a later algorithm on the matrix of the components.

Boruvka (1926), O jistem problemu minimalnim.
Kruskal (1956), On the shortest spanning subtree of a graph and the traveling salesman problem.
Gower and Ross (1969), Minimum spanning trees and single linkage cluster analysis.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY

from ..algorithms.merge_log cimport MergeLog
from ..base.arena cimport Arena
from ..base.types cimport NOBODY, Neighbour, find_root, intp, is_nearer, neighbour, nobody
from ..stores.matrix.close_pairs cimport ClosePairs
from ..stores.matrix.contraction cimport Groups
from ..stores.tiles.neighbour_lists cimport Entry, NeighbourLists, list_of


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
                    joined += join(parent, own, shortest[own], merges)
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

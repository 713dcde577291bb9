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
Gower and Ross (1969), Minimum spanning trees and single linkage cluster analysis.
"""

cimport numpy as cnp
from libc.math cimport INFINITY

from ..algorithms.merge_log cimport MergeLog
from ..base.arena cimport Arena
from ..base.types cimport NOBODY, Neighbour, find_root, intp, is_nearer, nobody
from ..stores.matrix.close_pairs cimport ClosePairs
from ..stores.matrix.contraction cimport Groups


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

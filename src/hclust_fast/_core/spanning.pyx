"""Single linkage as a minimum spanning tree."""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.string cimport memmove

from .basics cimport NOBODY, Neighbour, find_root, intp, is_nearer, nobody
from .close_pairs cimport ClosePairs
from .dendrogram cimport Merges, record
from .dispatch cimport row_loops
from .matrix cimport Matrix
from .reduction cimport Groups
from .workspace cimport Workspace, allow_interrupt

cnp.import_array()


def prim(Matrix matrix, Merges merges):
    """Grow one tree from item 0. Ties fall as in SciPy.

    An item is recorded beside the one that joined just before it, not beside its true neighbour.
    No step in between was higher, so once the merges are sorted both are in the same cluster.
    """
    cdef Workspace memory = Workspace()
    cdef intp left = matrix.size - 1, newest = 0, work = 0, after
    cdef intp* outside = memory.sequence(matrix.size) + 1
    cdef double* to_tree = memory.doubles(left, INFINITY)
    cdef double* to_newest = memory.doubles(left, INFINITY)
    cdef Neighbour nearest
    with nogil:
        while left:
            allow_interrupt(&work, left)
            matrix.gather(newest, outside, NULL, left, False, to_newest)
            nearest = row_loops.lower_and_find(to_tree, to_newest, left)
            record(merges, newest, outside[nearest.index], nearest.distance)
            newest = outside[nearest.index]
            left -= 1
            after = left - nearest.index
            memmove(outside + nearest.index, outside + nearest.index + 1, after * sizeof(intp))
            memmove(to_tree + nearest.index, to_tree + nearest.index + 1, after * sizeof(double))


def contract(ClosePairs close, cnp.ndarray[double] sizes, Merges merges):
    """Boruvka's rounds on lists of close pairs, for as long as the lists prove an edge shortest.

    A component joins the one that its shortest edge leads to, and takes that one's leader. Every
    edge out of a component is then at least as long as the path from its end to the leader, so the
    leader can stand for any end.
    """
    cdef intp n = close.matrix.size, i, t, own, other, joined = 1
    cdef Groups groups = Groups(sizes)
    cdef Workspace memory = Workspace()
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
                    other = find_root(parent, shortest[own].index)
                    if other != own:
                        parent[own] = other
                        record(merges, own, other, shortest[own].distance)
                        joined += 1
            for i in range(n):
                leader[i] = find_root(parent, i)
    return groups

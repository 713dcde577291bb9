"""Single linkage as a minimum spanning tree."""

cimport numpy as cnp
from cython cimport floating
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int64_t, uint64_t

from .basics cimport (
    NOBODY, Neighbour, find_root, from_bits, intp, is_nearer, nobody, prefetch, to_bits,
)
from .close_pairs cimport ClosePairs
from .dendrogram cimport Merges, record
from .matrix cimport Matrix, lookahead
from .reduction cimport Groups
from .workspace cimport Workspace, allow_interrupt

cnp.import_array()

cdef struct Outsider:
    intp item
    intp offset     # of its row in the matrix
    int64_t bits    # of its distance to the tree


def prim(Matrix matrix, Merges merges):
    """Grow one tree from item 0, checking each entry as it is read. Ties fall as in SciPy.

    An item is recorded beside the one that joined just before it, not beside its true neighbour.
    No step in between was higher, so once the merges are sorted both are in the same cluster.
    """
    cdef Workspace memory = Workspace()
    cdef intp left = matrix.size, place = 0, newest, work = 0, t
    cdef Outsider* outside = <Outsider*> memory.reserve(left * sizeof(Outsider))
    for t in range(left):
        outside[t] = Outsider(t, matrix.offsets[t], to_bits(INFINITY))
    with nogil:
        while left > 1 and not matrix.is_suspect:
            allow_interrupt(&work, left)
            newest = outside[place].item
            if matrix.is_float32:
                place = _join(<float*> matrix.data, matrix, outside, left, place)
            else:
                place = _join(<double*> matrix.data, matrix, outside, left, place)
            record(merges, newest, outside[place].item, from_bits(outside[place].bits))
            left -= 1


cdef inline intp _join(
    const floating* data, Matrix matrix, Outsider* outside, intp count, intp place
) noexcept nogil:
    """Move one outsider into the tree, close the gap, and give the place of the nearest one left.

    It is all one scalar sweep, because the time goes in waiting for the column.
    """
    cdef const floating* column = data + outside[place].item
    cdef const floating* row = data + outside[place].offset
    cdef intp t, nearest = 0, ahead = lookahead(matrix.size)
    cdef int64_t bits, lowest = INT64_MAX
    cdef uint64_t highest = 0
    for t in range(place):
        if t < place - ahead:
            prefetch(column + outside[t + ahead].offset)
        bits = to_bits(column[outside[t].offset])
        highest = max(highest, <uint64_t> bits)
        bits = outside[t].bits = min(bits, outside[t].bits)
        if bits < lowest:
            nearest, lowest = t, bits
    for t in range(place, count - 1):
        bits = to_bits(row[outside[t + 1].item])
        highest = max(highest, <uint64_t> bits)
        bits = min(bits, outside[t + 1].bits)
        outside[t] = Outsider(outside[t + 1].item, outside[t + 1].offset, bits)
        if bits < lowest:
            nearest, lowest = t, bits
    matrix.is_suspect = highest > <uint64_t> to_bits(INFINITY)
    return nearest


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

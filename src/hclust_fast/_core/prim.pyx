"""Single linkage by Prim's minimum spanning tree."""

from cython cimport floating
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int64_t, uint64_t

from .basics cimport from_bits, intp, prefetch, to_bits
from .dendrogram cimport Merges, pulse, record
from .matrix cimport Matrix, lookahead
from .workspace cimport Workspace

cdef struct Outsider:
    intp item
    intp offset     # of its row in the matrix
    int64_t bits    # of its distance to the tree


def run(Matrix matrix, Merges merges):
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
            pulse(merges, &work, left)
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

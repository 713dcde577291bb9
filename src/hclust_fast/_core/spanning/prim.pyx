"""Single linkage by Prim's algorithm, on a matrix or on packed points.

One spanning tree grows by the nearest item outside it. When item j joins, each outsider i takes
d(i, tree) = min(d(i, tree), d(i, j)). The edges, sorted by length, are the merges.

Prim (1957), Shortest connection networks and some generalizations.
Gower and Ross (1969), Minimum spanning trees and single linkage cluster analysis.
"""

from cython cimport floating
from libc.math cimport INFINITY, NAN, sqrt
from libc.stdint cimport INT64_MAX, int64_t, uint64_t

from ..algorithms.merge_log cimport MergeLog, poll, record
from ..base.arena cimport Arena
from ..base.types cimport from_bits, intp, prefetch, round_up, to_bits, set_all
from ..distances.matrix cimport Matrix, lookahead
from ..distances.packed_points cimport ALIGNMENT, PackedPoints
from ..simd.dispatch cimport row_kernels

cdef enum:
    REPACKING = 60  # what packing a point again costs, in halves of a pair

cdef struct Outsider:
    intp item
    intp offset     # of its row in the matrix
    int64_t bits    # of its distance to the tree


def run(Matrix matrix, MergeLog merges):
    """Grow one tree from item 0, checking each entry as it is read. Ties fall as in SciPy.

    An item is recorded beside the one that joined just before it, not beside its true neighbour.
    No step in between was higher, so once the merges are sorted both are in the same cluster.
    """
    cdef Arena memory = Arena()
    cdef intp left = matrix.n, place = 0, newest, work = 0, t
    cdef Outsider* outside = <Outsider*> memory.reserve(left * sizeof(Outsider))
    for t in range(left):
        outside[t] = Outsider(t, matrix.offsets[t], to_bits(INFINITY))
    with nogil:
        while left > 1 and not matrix.is_suspect:
            poll(merges, &work, left)
            newest = outside[place].item
            if matrix.is_float32:
                place = _join(<float*> matrix.data, matrix, outside, left, place)
            else:
                place = _join(<double*> matrix.data, matrix, outside, left, place)
            outside, left = outside + 1, left - 1
            record(merges, newest, outside[place].item, from_bits(outside[place].bits))


cdef inline intp _join(
    const floating* data, Matrix matrix, Outsider* outside, intp count, intp place
) noexcept nogil:
    """Take one outsider in, and give the place of the nearest one left.

    The earlier outsiders move up to fill its place, so the list then starts one place later. It is
    all one scalar sweep, because the time goes in waiting for the column.
    """
    cdef const floating* column = data + outside[place].item
    cdef const floating* row = data + outside[place].offset
    cdef intp t, nearest = 0, ahead = lookahead(matrix.n)
    cdef int64_t bits, lowest = INT64_MAX
    cdef uint64_t highest = 0
    cdef Outsider moving = outside[0]
    for t in range(place):
        if t < place - ahead:
            prefetch(column + outside[t + ahead].offset)
        bits = to_bits(column[moving.offset])
        highest = max(highest, <uint64_t> bits)
        bits = moving.bits = min(bits, moving.bits)
        outside[t + 1], moving = moving, outside[t + 1]
        if bits < lowest:
            nearest, lowest = t, bits
    for t in range(place + 1, count):
        bits = to_bits(row[outside[t].item])
        highest = max(highest, <uint64_t> bits)
        bits = outside[t].bits = min(bits, outside[t].bits)
        if bits < lowest:
            nearest, lowest = t - 1, bits
    matrix.is_suspect = highest > <uint64_t> to_bits(INFINITY)
    return nearest


def run_on_columns(PackedPoints columns, MergeLog merges):
    """The same tree from points, with each row in vectors."""
    cdef Arena memory = Arena()
    cdef intp left = columns.count, newest = 0, work = 0, place
    cdef intp* items = memory.sequence(left)
    cdef intp* kept = memory.indices(left, 0)
    cdef double* best = memory.doubles(left + ALIGNMENT, NAN)  # NaN inside the tree
    cdef double least, height
    cdef bint is_twin = False  # of a point in the tree, so that its row brings nothing new
    with nogil:
        set_all(best + 1, left - 1, INFINITY)
        while left > 1 and not columns.is_suspect:
            poll(merges, &work, columns.count * (1 + columns.formula.features // 16))
            if is_twin:
                least = row_kernels.lower(best, best, round_up(columns.count, ALIGNMENT))
            else:
                least = columns.lower(newest, best)
            height = sqrt(least) if columns.gives_squares else least
            place = _first_tied(best, least, columns.gives_squares)
            record(merges, items[newest], items[place], height)
            newest, left, is_twin = place, left - 1, least == 0 and not columns.checks
            if (columns.count - left) * (columns.count - left) > REPACKING * columns.count:
                newest = _drop_insiders(columns, best, items, kept, newest)
            best[newest] = NAN


cdef inline intp _first_tied(const double* best, double least, bint has_squares) noexcept nogil:
    """Up to three neighbouring squares round to one root, and so they tie. They must be finite."""
    cdef int64_t limit = to_bits(least) + 2 * has_squares
    cdef intp place = row_kernels.first_up_to(best, from_bits(limit))
    while best[place] != least and sqrt(best[place]) != sqrt(least):
        limit -= 1
        place = row_kernels.first_up_to(best, from_bits(limit))
    return place


cdef intp _drop_insiders(
    PackedPoints columns, double* best, intp* items, intp* kept, intp newest
) noexcept nogil:
    """Gives the new place of `newest`."""
    cdef intp count = 0, place = 0, t
    for t in range(columns.count):
        kept[count], items[count], best[count] = t, items[t], best[t]
        place = count if t == newest else place
        count += best[t] == best[t]
    set_all(best + count, columns.count - count, NAN)
    columns.keep(kept, count)
    return place

from libc.stdint cimport int32_t

from ..base.arena cimport Arena
from ..base.types cimport intp, prefetch
from ..formulas.metrics cimport Adjustment, Kind

cdef struct Stored:  # a row without its implied entries
    const double* values
    const int32_t* columns  # NULL for a dense row
    intp count
    double fill             # what the implied entries are


cdef class Points(Arena):
    cdef readonly object values, adjustments, picks
    cdef readonly intp count, features
    cdef bint is_sparse
    cdef bint is_plain  # dense rows that are read in place
    cdef Kind kind
    cdef const char* data
    cdef intp stride    # bytes from row to row or, if sparse, from entry to entry
    cdef intp item_size
    cdef intp lines     # of a dense row that are worth prefetching
    cdef const intp* starts
    cdef const int32_t* columns
    cdef const intp* pick
    cdef const Adjustment* adjustment

    cdef Points _like(self, adjustments, picks)
    cdef void view_through(self, adjustments, picks)
    cdef Stored stored(self, intp i, double* buffer) noexcept nogil
    cdef double* convert(self, intp i, double* buffer) noexcept nogil
    cdef double* convert_part(self, intp i, intp skipped, intp count, double* buffer) noexcept nogil


cdef inline intp source_of(Points points, intp i) noexcept nogil:
    return points.pick[i] if points.pick else i


cdef inline const char* address_of(Points points, intp i) noexcept nogil:
    """Of a dense row."""
    return points.data + source_of(points, i) * points.stride


cdef inline void prefetch_point(Points points, intp i) noexcept nogil:
    cdef intp line
    for line in range(points.lines):
        prefetch(address_of(points, i) + 64 * line)


cdef inline const double* row_of(Points points, intp i, double* buffer) noexcept nogil:
    """All features of a point: in place, or in `buffer`."""
    return <double*> address_of(points, i) if points.is_plain else points.convert(i, buffer)


cdef inline const double* part_of(
    Points points, intp i, intp skipped, intp count, double* buffer
) noexcept nogil:
    """Like `row_of`, for a run of features. Of a sparse row, that must be all of them."""
    if points.is_plain:
        return <double*> address_of(points, i) + skipped
    if points.is_sparse:
        return points.convert(i, buffer)
    return points.convert_part(i, skipped, count, buffer)


cdef inline void prefetch_part(Points points, intp i, intp skipped, intp count) noexcept nogil:
    cdef const char* start = address_of(points, i) + skipped * points.item_size
    cdef intp line
    for line in range(count * points.item_size // 64 + 1):
        prefetch(start + 64 * line)

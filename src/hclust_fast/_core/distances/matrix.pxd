from libc.stdint cimport int32_t

from ..base.arena cimport Arena
from ..base.types cimport intp

cdef struct Place:
    int32_t item
    int32_t column  # where the item's entry goes in a gathered row


cdef class Matrix(Arena):
    cdef readonly object array
    cdef readonly intp n
    cdef readonly bint is_scratch, is_suspect
    cdef bint is_float32, allows_infinity
    cdef double smallest, largest
    cdef void* data
    cdef intp* offsets  # entry (i, j) with i < j is data[offsets[i] + j]

    cdef const double* row(self, intp i, intp start, intp stop, double* buffer) noexcept nogil
    cdef void prefetch_row(self, intp i, intp first, intp last) noexcept nogil
    cdef void gather_column(
        self, intp j, const Place* places, intp count, bint squared, double* out
    ) noexcept nogil
    cdef void gather_row(
        self, intp i, const Place* places, intp count, bint squared, double* out
    ) noexcept nogil
    cdef void scatter(
        self, intp i, const Place* places, intp count, bint squared, const double* values
    ) noexcept nogil
    cdef void mirror(self, bint squared, double* out, intp stride) noexcept nogil
    cdef void check_entries(self, const double* values, intp count) noexcept nogil


cdef inline intp position(Matrix matrix, intp i, intp j) noexcept nogil:
    return matrix.offsets[min(i, j)] + max(i, j)


cdef inline double entry(Matrix matrix, intp i, intp j) noexcept nogil:
    if matrix.is_float32:
        return (<float*> matrix.data)[position(matrix, i, j)]
    return (<double*> matrix.data)[position(matrix, i, j)]


cdef inline intp lookahead(intp n) noexcept nogil:
    """Cache misses to keep in flight down a column: more from memory than from a shared cache."""
    return 96 if n > 2048 else 32 if n > 256 else n


cdef inline Place* every_place(Arena memory, intp count) except NULL:
    cdef Place* places = <Place*> memory.reserve(count * sizeof(Place))
    cdef intp i
    for i in range(count):
        places[i] = Place(i, i)
    return places


cdef inline intp places_before(const Place* ascending, intp count, intp item) noexcept nogil:
    """Binary search, without a branch to mispredict."""
    cdef intp low = 0, half
    while count > 1:
        half = count >> 1
        low += half & -<intp> (ascending[low + half - 1].item < item)
        count -= half
    return low + (count == 1 and ascending[low].item < item)

from .basics cimport intp
from .workspace cimport Workspace


cdef class Matrix(Workspace):
    cdef readonly object array
    cdef readonly intp size
    cdef readonly bint is_scratch, is_suspect
    cdef bint is_float32, allows_infinity
    cdef double smallest, largest
    cdef void* data
    cdef intp* offsets  # entry (i, j) with i < j is data[offsets[i] + j]

    cdef const double* row(self, intp i, intp start, intp stop, double* spare) noexcept nogil
    cdef void gather(
        self, intp i, const intp* others, const intp* places, intp count, bint squared, double* out
    ) noexcept nogil
    cdef void scatter(
        self, intp i, const intp* others, const intp* places, intp count, bint squared,
        const double* values,
    ) noexcept nogil
    cdef void check_entries(self, const double* values, intp count) noexcept nogil


cdef inline intp position(Matrix matrix, intp i, intp j) noexcept nogil:
    return matrix.offsets[min(i, j)] + max(i, j)


cdef inline double entry(Matrix matrix, intp i, intp j) noexcept nogil:
    if matrix.is_float32:
        return (<float*> matrix.data)[position(matrix, i, j)]
    return (<double*> matrix.data)[position(matrix, i, j)]


cdef inline intp count_below(const intp* ascending, intp count, intp value) noexcept nogil:
    """Binary search, without a branch to mispredict."""
    cdef intp low = 0, half
    while count > 1:
        half = count // 2
        low += half if ascending[low + half - 1] < value else 0
        count -= half
    return low + (count == 1 and ascending[low] < value)

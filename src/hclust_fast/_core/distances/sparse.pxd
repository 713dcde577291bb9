from libc.stdint cimport int32_t

from ..base.arena cimport Arena
from ..base.types cimport intp
from .points cimport Points

cdef struct Posting:
    int32_t feature, point
    double value

cdef struct Column:  # a feature that so many points have that its entries are kept densely
    intp feature
    intp rest        # where the other entries of its bucket start
    double* values   # by point

cdef struct Postings:  # the entries of a chunk of points, hashed by feature
    Posting* entries  # in a bucket with a column, the first has ~(its number) as its point
    intp* starts
    intp mask
    Column* columns
    intp most_columns
    bint has_fills
    double* lengths  # by point: the squared length of the row less its fill
    double* fills

cdef void reserve_postings(
    Postings* postings, Arena memory, Points points, intp start, intp stop, intp width
)
cdef void index_chunk(
    Postings* postings, Points points, intp start, intp stop, double* buffer
) noexcept nogil
cdef void squares_to_chunk(
    const Postings* postings, Points points, intp i, intp start, intp first, intp stop,
    double* out, double* buffers,
) noexcept nogil
cdef void scatter(Points points, intp i, bint is_set, double* spread, double* buffer) noexcept nogil
cdef double square_to_scattered(
    Points points, intp i, const double* spread, intp j, double* buffers
) noexcept nogil

from ..base.types cimport intp
from .pairwise cimport Distances

cdef enum:
    ALIGNMENT = 32  # a multiple of every panel width
    RUN = 1024      # columns at a time


cdef class PackedPoints(Distances):
    cdef double* panels
    cdef bint gives_squares, checks, is_plain_sum
    cdef double smallest, largest
    cdef readonly bint is_suspect  # a distance was out of range, and what followed means nothing

    cdef void keep(self, const intp* kept, intp count) noexcept nogil
    cdef void compute(self, intp i, intp start, intp stop, double* out) noexcept nogil
    cdef double lower(self, intp i, double* best) noexcept nogil

from libc.stdint cimport int32_t

from ..base.arena cimport Arena
from ..base.spin_pool cimport SpinPool
from ..base.types cimport intp

cdef struct Value:
    double key  # negated in a lower heap, so that every top is a minimum
    int32_t child, sibling

cdef struct Halves:
    int32_t tops[2]
    double lower_weight

cdef struct Median:  # where one is written: each coordinate rounded, and what the rounding took
    double* highs
    double* lows
    intp stride


cdef class MedianHeaps(Arena):
    cdef intp count, dims
    cdef const double* points
    cdef const double* weights  # by point
    cdef Value* values          # by point and coordinate
    cdef Halves* halves         # by cluster and coordinate
    cdef double* totals         # a cluster's weight, or 0 while it has no heaps
    cdef intp first, second     # of the merge in hand
    cdef Median median

    cdef void merge(self, intp a, intp b, Median median, SpinPool pool) noexcept nogil
    cdef void merge_coordinate(self, intp k) noexcept nogil
    cdef inline Halves* halves_of(self, intp cluster, intp k) noexcept nogil
    cdef inline double weight_of(self, intp cluster) noexcept nogil
    cdef void move_top(self, Value* values, Halves* halves, intp side) noexcept nogil
    cdef void prefetch_tops(self, intp k) noexcept nogil

from ...algorithms.store cimport Store
from ...base.types cimport intp
from ...formulas.linkages cimport Linkage
from .kdtree cimport KdTree


cdef class CentreStore(Store):
    cdef readonly KdTree index
    cdef Linkage linkage
    cdef double* sizes
    cdef bint asks_centres  # `nearest` is that of this class
    cdef intp alive, stop_at
    cdef intp credited  # merges, to the k-d tree's reserve
    cdef readonly double steps_per_search

    cdef double centre_of_union(
        self, intp a, intp b, double* highs, double* lows, intp stride
    ) noexcept nogil

from ..base.types cimport intp
from ..formulas.linkages cimport Linkage
from .pairwise cimport Distances, Tiles


cdef class GroupDistances(Distances):
    cdef Linkage linkage
    cdef const double* shares
    cdef const intp* starts
    cdef const intp* group_of
    cdef public intp twins  # unless 0, point i is repeated as point i + twins, at distance 0

    cdef inline double* row_for(self, Tiles* tiles, intp group) noexcept nogil
    cdef void fold(self, const double* by_point, intp start, intp stop, double* out) noexcept nogil

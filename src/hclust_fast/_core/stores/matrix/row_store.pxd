from ...base.types cimport Neighbour, intp
from ...formulas.linkages cimport Linkage
from .close_pairs cimport ClosePairs
from .row_cache cimport RowCache


cdef class RowStore(RowCache):
    cdef Linkage linkage
    cdef double parameter
    cdef ClosePairs close
    cdef Neighbour newest_nearest
    cdef intp partner  # of the sweep in hand
    cdef double height
    cdef Neighbour* minima  # of the scan in hand, by block

    cdef inline bint is_newest(self, intp cluster) noexcept nogil
    cdef bint has_many_dead_columns(self) noexcept nogil
    cdef Neighbour sweep(self, intp subject, intp partner) noexcept nogil
    cdef inline void sweep_block(self, intp block) noexcept nogil
    cdef void refresh(self, intp cluster, intp block) noexcept nogil
    cdef void gather(self, intp cluster, intp block, double* row) noexcept nogil
    cdef Neighbour nearest_in(
        self, const double* row, intp start, intp count, intp after
    ) noexcept nogil
    cdef Neighbour scan_all(self, intp cluster, intp start, intp stop) noexcept nogil
    cdef Neighbour scan(self, intp cluster, intp start, intp stop) noexcept nogil
    cdef Neighbour scan_original(self, intp cluster, intp start, intp stop) noexcept nogil
    cdef inline Neighbour from_matrix(self, Neighbour found) noexcept nogil

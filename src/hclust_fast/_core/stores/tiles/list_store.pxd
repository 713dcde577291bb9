from libc.stdint cimport int32_t, uint8_t

from ...algorithms.store cimport Store
from ...base.types cimport intp
from ...formulas.linkages cimport Linkage
from ..partition cimport Partition
from .neighbour_lists cimport NeighbourLists

cdef enum:
    TOO_COSTLY = -1

cdef struct Tally:  # what two lists say about one cluster
    intp node
    double to_sides[2]  # of a merge

cdef struct Parts:  # what one list says about the parts of a merged cluster
    intp cluster
    double share, lowest, pooled


cdef class ListStore(Store):
    cdef readonly Partition partition
    cdef NeighbourLists lists
    cdef Linkage linkage
    cdef public object rescan
    cdef public intp stop_at, credit
    cdef readonly object stuck  # by cluster: the bound that it last gave with UNKNOWN, or infinity
    cdef double* stuck_at
    cdef Tally* tallies
    cdef Parts* parts           # by worker
    cdef int32_t* tally_of      # by worker and node
    cdef intp* fresh
    cdef intp fresh_count, most_fresh
    cdef uint8_t* is_fresh      # by node

    cdef double distance(self, intp a, intp b, intp worker) noexcept nogil
    cdef double lower_bound(self, intp a, intp b) noexcept nogil
    cdef void join(self, intp a, intp b, double height) noexcept nogil
    cdef void update_list(self, intp cluster, intp worker) noexcept nogil
    cdef inline void add_part(
        self, Parts* parts, intp cluster, double distance, double share, double spread
    ) noexcept nogil
    cdef void merge_lists(self, intp a, intp b, double height) noexcept nogil
    cdef void compare_with_fresh(self, intp cluster) noexcept nogil

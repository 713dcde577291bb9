from ...algorithms.store cimport Store
from ...base.types cimport intp
from ...formulas.linkages cimport Linkage

cdef struct Arc:  # arcs 2e and 2e + 1 are the two directions of link e
    int target    # NOBODY once the link is gone
    int next
    double length


cdef class GraphStore(Store):
    cdef Linkage linkage
    cdef double absent
    cdef bint fills_in  # a missing link has the length `absent`; otherwise it does not count
    cdef Arc* arcs
    cdef int* first   # by cluster
    cdef int* arc_to  # by cluster, during a merge
    cdef double* sizes
    cdef intp link_count
    cdef intp walked      # the arcs of the cluster that was last asked about
    cdef intp merge_cost  # a giant has many links, so each step counts its own
    cdef intp credit, most_credit

    cdef void join_lists(self, intp a, intp b, double height) noexcept nogil

from ...base.types cimport intp
from .kdtree cimport KdTree
from ...formulas.linkages cimport Linkage
from ...algorithms.store cimport Store


cdef class CentreStore(Store):
    cdef KdTree index
    cdef Linkage linkage
    cdef double* sizes
    cdef intp alive, stop_at
    cdef readonly double steps_per_search

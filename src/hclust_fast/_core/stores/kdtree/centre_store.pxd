from ...algorithms.store cimport Store
from ...base.types cimport intp
from ...formulas.linkages cimport Linkage
from .kdtree cimport KdTree


cdef class CentreStore(Store):
    cdef KdTree index
    cdef Linkage linkage
    cdef double* sizes
    cdef intp alive, stop_at
    cdef readonly double steps_per_search

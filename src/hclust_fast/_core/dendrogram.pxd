from .basics cimport intp
from .workspace cimport Workspace

cdef struct Merge:
    intp a, b  # one observation from each side
    double height


cdef class Merges(Workspace):
    cdef public intp count
    cdef readonly intp observations
    cdef Merge* merges
    cdef intp* names


cdef inline void record(Merges merges, intp a, intp b, double height) noexcept nogil:
    cdef Merge* merge = merges.merges + merges.count
    merge.a, merge.b, merge.height = merges.names[a], merges.names[b], height
    merges.count += 1

from ...base.types cimport intp
from .links cimport Link

cdef packed struct Arc:
    int target
    double length

cdef struct Row:
    intp start
    double size
    int count
    int name  # in the log

cdef intp spread_links(
    const Link* links, intp count, const double* sizes, intp n, Arc* arcs, Row* rows, threads
) except -1

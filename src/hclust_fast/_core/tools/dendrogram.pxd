cimport numpy as cnp

from ..base.types cimport intp
from ..base.arena cimport Workspace

cdef struct Span:
    intp start, stop


cdef Span* spans_of(Workspace memory, cnp.ndarray[double, ndim=2, mode="c"] Z) except NULL

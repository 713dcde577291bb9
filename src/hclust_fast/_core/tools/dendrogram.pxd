cimport numpy as cnp

from ..base.arena cimport Arena
from ..base.types cimport intp

cdef struct Span:
    intp start, stop


cdef Span* spans_of(Arena memory, cnp.ndarray[double, ndim=2, mode="c"] Z) except NULL

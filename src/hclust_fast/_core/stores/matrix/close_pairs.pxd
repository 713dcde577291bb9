from ...base.arena cimport Arena
from ...base.types cimport Neighbour, intp
from ...distances.matrix cimport Matrix


cdef class ClosePairs(Arena):
    cdef Matrix matrix
    cdef intp n
    cdef readonly bint overflowed  # there were too many pairs, so `lists` is not filled
    cdef double* radius            # no item that is missing from an item's list is nearer
    cdef Neighbour* lists          # item i's list runs from starts[i] to starts[i + 1]
    cdef intp* starts
    cdef Neighbour* nearest_after  # each item's nearest among those after it

from ...base.types cimport intp
from ...base.arena cimport Arena


cdef class Groups(Arena):
    cdef readonly intp items
    cdef intp* leader    # by item: the member that stands for its group
    cdef double* share   # by item: its weight in its group
    cdef double* size    # by leader
    cdef double* spread  # by leader: the mean squared distance from a member to the centre

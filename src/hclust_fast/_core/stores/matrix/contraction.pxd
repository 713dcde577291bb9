from ...base.arena cimport Arena
from ...base.types cimport intp


cdef class Groups(Arena):
    cdef intp n
    cdef intp* leader    # by item: the member that stands for its group
    cdef double* share   # by item: its weight in its group
    cdef double* size    # by leader
    cdef double* spread  # by leader: the mean squared distance from a member to the centre

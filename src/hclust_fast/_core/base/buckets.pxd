from libc.stdint cimport uint8_t

from .arena cimport Arena
from .types cimport Neighbour, intp

cdef enum:
    MOST_BUCKETS = 256


cdef class Buckets(Arena):
    cdef uint8_t* labels  # each item's bucket, which the caller sets
    cdef intp starts[MOST_BUCKETS + 1]  # of the buckets, once they are dealt
    cdef const Neighbour* items
    cdef Neighbour* out
    cdef intp* places  # by chunk and bucket
    cdef intp buckets, chunk

    cdef int deal(
        self, const Neighbour* items, Neighbour* out, intp count, intp buckets, threads
    ) except -1

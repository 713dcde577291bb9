from ..base.arena cimport Arena
from ..base.types cimport Neighbour, intp

cdef extern from "Python.h":
    const intp DEAD "PY_SSIZE_T_MAX"  # as a time of birth, later than any merge

cdef enum:
    TASK_COST = 1 << 16  # steps
    LEAST_ROOM = 64      # for `list_near`


cdef class Store(Arena):
    cdef readonly intp n  # clusters at the start, numbered from 0
    cdef intp query_cost     # rough steps per query, to pace interrupts and threads
    cdef bint squared        # the distances that it gives and takes are squared heights
    cdef bint has_batches    # it can make merges on several threads; see `start_batch`
    cdef const intp* asking
    cdef Neighbour* answers

    cdef Neighbour nearest(self, intp cluster, intp worker) noexcept nogil
    cdef Neighbour nearest_owned(self, intp cluster) noexcept nogil
    cdef bint accepts(self, intp a, intp b) noexcept nogil
    cdef bint is_spent(self) noexcept nogil
    cdef bint is_merged(self, intp cluster) noexcept nogil
    cdef bint look_further(self, intp cluster) except -1 nogil
    cdef void prefetch_cluster(self, intp cluster) noexcept nogil
    cdef void merge(self, intp a, intp b, double height) noexcept nogil
    cdef void start_batch(self) noexcept nogil
    cdef int finish_batch(self, intp merges) except -1
    cdef intp list_near(
        self, intp a, intp b, double radius, Neighbour* out, intp room, intp worker
    ) noexcept nogil
    cdef int ask(self, const intp* clusters, intp count, Neighbour* out, threads) except -1 nogil
    cdef void ask_range(self, intp start, intp stop, intp worker) noexcept nogil

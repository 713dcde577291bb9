from .types cimport intp
from .arena cimport Workspace

cdef extern from "<stdatomic.h>" nogil:
    ctypedef long long atomic_llong
    long long atomic_load(atomic_llong* value)
    void atomic_store(atomic_llong* value, long long new)
    bint atomic_compare_exchange_strong(atomic_llong* value, long long* old, long long new)

ctypedef void (*Share)(void* context, intp share, intp shares) noexcept nogil


cdef class Crew(Workspace):
    cdef readonly intp size
    cdef atomic_llong* states  # one cache line apart
    cdef Share job
    cdef void* context
    cdef intp shares, solo_steps, penalty

    cdef void run(self, Share job, void* context, intp shares) noexcept nogil
    cdef bint attempt(self, intp share) noexcept nogil

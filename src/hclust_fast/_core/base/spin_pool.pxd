from .types cimport intp
from .arena cimport Arena

cdef extern from "<stdatomic.h>" nogil:
    ctypedef long long atomic_llong
    long long atomic_load(atomic_llong* value)
    void atomic_store(atomic_llong* value, long long new)
    bint atomic_compare_exchange_strong(atomic_llong* value, long long* old, long long new)

ctypedef void (*Step)(void* context, intp part, intp parts) noexcept nogil


cdef class SpinPool(Arena):
    cdef readonly intp n
    cdef atomic_llong* states  # one cache line apart
    cdef Step step
    cdef void* context
    cdef intp parts, solo_steps, penalty

    cdef void run(self, Step step, void* context, intp parts) noexcept nogil
    cdef bint attempt(self, intp part) noexcept nogil

from .arena cimport Arena
from .types cimport intp

cdef extern from "<stdatomic.h>" nogil:
    ctypedef long long atomic_llong
    long long atomic_load(atomic_llong* value)
    void atomic_store(atomic_llong* value, long long new)
    bint atomic_compare_exchange_strong(atomic_llong* value, long long* old, long long new)

cdef extern from "pythread.h" nogil:
    int PyThread_acquire_lock_timed(void* lock, long long microseconds, int interrupts)

ctypedef void (*Step)(void* context, intp part, intp parts) noexcept nogil


cdef class SpinPool(Arena):
    cdef readonly intp n
    cdef atomic_llong* states  # one cache line apart
    cdef Step step
    cdef void* context
    cdef intp parts, solo_steps, penalty

    cdef void run(self, Step step, void* context, intp parts) noexcept nogil
    cdef void run_long(self, Step step, void* context, intp parts) noexcept nogil
    cdef bint attempt(self, intp part) noexcept nogil

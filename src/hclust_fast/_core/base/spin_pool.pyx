"""A spinning pool shares out steps of a few microseconds, too short to wake a thread for.

Its threads poll for work. On a busy machine that must not make things worse: the caller does any
part that no thread has started, and carries on alone after one has kept it waiting, for twice as
long each time.
"""

from cpython.pythread cimport (
    NOWAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_type_lock,
)
from libc.stdint cimport int64_t

cdef extern from "Python.h" nogil:
    int PyTime_PerfCounterRaw(int64_t* nanoseconds)

cdef enum:
    IDLE
    OFFERED
    TAKEN
    DISMISSED

cdef enum:
    APART = 16
    PATIENCE = 1 << 20  # polls before a nap; a few hundred microseconds
    SOLO_STEPS = 500
    MOST_NAPS = 16

cdef PyThread_type_lock never_free = PyThread_allocate_lock()
PyThread_acquire_lock(never_free, NOWAIT_LOCK)


cdef void _nap(intp count) noexcept nogil:
    """`time.sleep` could raise KeyboardInterrupt here, where it would be lost."""
    PyThread_acquire_lock_timed(never_free, 100 * count, False)


cdef class SpinPool(Arena):
    def __init__(self, intp n):
        cdef intp worker
        self.n = n
        self.states = <atomic_llong*> self.reserve(n * APART * sizeof(atomic_llong))
        for worker in range(n):
            atomic_store(self.states + worker * APART, IDLE)

    cdef void run(self, Step step, void* context, intp parts) noexcept nogil:
        """Call `step` for each part. Fewer parts may be used than were asked for."""
        cdef intp part, polls = 0
        parts = min(parts, self.n)
        if parts <= 1 or self.solo_steps:
            self.solo_steps -= self.solo_steps > 0
            step(context, 0, 1)
            return
        self.step, self.context, self.parts = step, context, parts
        for part in range(1, parts):
            atomic_store(self.states + part * APART, OFFERED)
        step(context, 0, parts)
        for part in range(1, parts):
            self.attempt(part)
        for part in range(1, parts):
            while atomic_load(self.states + part * APART) != IDLE:
                polls += 1
                if polls > PATIENCE:
                    _nap(1)
        if polls > PATIENCE:
            self.solo_steps = self.penalty = 2 * self.penalty + SOLO_STEPS
        else:
            self.penalty -= self.penalty > 0

    cdef void run_long(self, Step step, void* context, intp parts) noexcept nogil:
        """For parts so long and uneven that a wait is no sign of a busy machine."""
        cdef intp solo_steps = self.solo_steps, penalty = self.penalty
        self.run(step, context, parts)
        self.solo_steps, self.penalty = solo_steps, penalty

    cdef bint attempt(self, intp part) noexcept nogil:
        cdef long long expected = OFFERED
        if not atomic_compare_exchange_strong(self.states + part * APART, &expected, TAKEN):
            return False
        self.step(self.context, part, self.parts)
        atomic_store(self.states + part * APART, IDLE)
        return True

    def serve(self, intp worker):
        """A thread's whole life: do its part of each step until `dismiss`."""
        cdef atomic_llong* own = self.states + worker * APART
        cdef intp polls = 0, streak = 0, naps = 1
        cdef long long state
        with nogil:
            while True:
                state = atomic_load(own)
                if state == DISMISSED:
                    break
                if state == OFFERED and self.attempt(worker):
                    polls, streak = 0, streak + 1
                polls += 1
                if polls > PATIENCE // 8:
                    # Work that keeps drying up at once means that we share the caller's core.
                    naps = 1 if streak > 16 else min(2 * naps, <intp> MOST_NAPS)
                    _nap(naps)
                    polls = streak = 0

    def dismiss(self):
        cdef intp worker
        for worker in range(self.n):
            atomic_store(self.states + worker * APART, DISMISSED)


cdef class TimedSpinPool(SpinPool):
    """For benchmarks: the caller does each part in turn, and times the steps that have several."""

    cdef readonly double seconds  # of all their parts
    cdef readonly double longest  # of the longest part of each

    cdef void run(self, Step step, void* context, intp parts) noexcept nogil:
        cdef int64_t start, stop, longest = 0
        cdef intp part
        parts = min(parts, self.n)
        if parts <= 1:
            step(context, 0, 1)
            return
        PyTime_PerfCounterRaw(&stop)
        for part in range(parts):
            start = stop
            step(context, part, parts)
            PyTime_PerfCounterRaw(&stop)
            self.seconds, longest = self.seconds + 1e-9 * (stop - start), max(longest, stop - start)
        self.longest += 1e-9 * longest

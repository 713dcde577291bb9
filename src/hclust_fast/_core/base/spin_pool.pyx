"""Threads that share steps of a few microseconds, too short for waking a sleeping thread.

Helpers poll for work. On a busy machine that must not make things worse: the leader does any share
that no helper has started, and carries on alone after one has kept it waiting, for twice as long
each time.
"""

from cpython.pythread cimport (
    NOWAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_type_lock,
)

from .types cimport intp
from .arena cimport Workspace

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


cdef extern from "pythread.h" nogil:
    int PyThread_acquire_lock_timed(PyThread_type_lock lock, long long microseconds, int interrupts)

cdef PyThread_type_lock never_free = PyThread_allocate_lock()
PyThread_acquire_lock(never_free, NOWAIT_LOCK)


cdef void _nap(intp count) noexcept nogil:
    """`time.sleep` could raise KeyboardInterrupt here, where it would be lost."""
    PyThread_acquire_lock_timed(never_free, 100 * count, False)


cdef class Crew(Workspace):
    def __init__(self, intp size):
        cdef intp member
        self.size = size
        self.states = <atomic_llong*> self.reserve(size * APART * sizeof(atomic_llong))
        for member in range(size):
            atomic_store(self.states + member * APART, IDLE)

    cdef void run(self, Share job, void* context, intp shares) noexcept nogil:
        """Call `job` for each share. Fewer shares may be used than were asked for."""
        cdef intp share, polls = 0
        shares = min(shares, self.size)
        if shares <= 1 or self.solo_steps:
            self.solo_steps -= self.solo_steps > 0
            job(context, 0, 1)
            return
        self.job, self.context, self.shares = job, context, shares
        for share in range(1, shares):
            atomic_store(self.states + share * APART, OFFERED)
        job(context, 0, shares)
        for share in range(1, shares):
            self.attempt(share)
        for share in range(1, shares):
            while atomic_load(self.states + share * APART) != IDLE:
                polls += 1
                if polls > PATIENCE:
                    _nap(1)
        if polls > PATIENCE:
            self.solo_steps = self.penalty = 2 * self.penalty + SOLO_STEPS
        else:
            self.penalty -= self.penalty > 0

    cdef bint attempt(self, intp share) noexcept nogil:
        cdef long long expected = OFFERED
        if not atomic_compare_exchange_strong(self.states + share * APART, &expected, TAKEN):
            return False
        self.job(self.context, share, self.shares)
        atomic_store(self.states + share * APART, IDLE)
        return True

    def serve(self, intp member):
        """A helper's whole life: do its share of each step until `dismiss`."""
        cdef atomic_llong* own = self.states + member * APART
        cdef intp polls = 0, streak = 0, naps = 1
        cdef long long state
        with nogil:
            while True:
                state = atomic_load(own)
                if state == DISMISSED:
                    break
                if state == OFFERED and self.attempt(member):
                    polls, streak = 0, streak + 1
                polls += 1
                if polls > PATIENCE // 8:
                    # Work that keeps drying up at once means that we share the leader's core.
                    naps = 1 if streak > 16 else min(2 * naps, <intp> MOST_NAPS)
                    _nap(naps)
                    polls = streak = 0

    def dismiss(self):
        cdef intp member
        for member in range(self.size):
            atomic_store(self.states + member * APART, DISMISSED)

from ..base.arena cimport Arena
from ..base.interrupts cimport poll_signals
from ..base.types cimport intp

cdef struct Merge:
    intp a, b  # one observation from each side
    double height


cdef class MergeLog(Arena):
    cdef public intp count
    cdef readonly intp observations
    cdef public object progress  # None, or called with the share of the merges that is made
    cdef public double max_height  # in the units of the log. No higher merge need be made.
    cdef public bint is_stopped    # an algorithm has proved that no lower one is left
    cdef bint is_shuffled  # merges that may be inversions were recorded out of order
    cdef object threads
    cdef Merge* merges
    cdef intp* names
    cdef intp* new_names
    cdef const intp* kept

    cdef int lift(self, double* heights, intp stride) except -1


cdef inline void record_at(
    MergeLog merges, intp step, intp a, intp b, double height
) noexcept nogil:
    """For threads, which each fill their own steps. The caller adds them to the count."""
    cdef Merge* merge = merges.merges + step
    merge.a, merge.b, merge.height = merges.names[a], merges.names[b], height


cdef inline void record(MergeLog merges, intp a, intp b, double height) noexcept nogil:
    record_at(merges, merges.count, a, b, height)
    merges.count += 1


cdef inline int poll(MergeLog merges, intp* work, intp more) except -1 nogil:
    """Count steps of a few nanoseconds each. Now and then, let Ctrl-C land and report progress."""
    if poll_signals(work, more, 1 << 23) and merges.progress is not None:
        with gil:
            merges.progress(merges.count / <double> merges.observations)
    return 0

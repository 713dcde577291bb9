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
    cdef Merge* merges
    cdef intp* names


cdef inline void record(MergeLog merges, intp a, intp b, double height) noexcept nogil:
    cdef Merge* merge = merges.merges + merges.count
    merge.a, merge.b, merge.height = merges.names[a], merges.names[b], height
    merges.count += 1


cdef inline int poll(MergeLog merges, intp* work, intp more) except -1 nogil:
    """Count steps of a few nanoseconds each. Now and then, let Ctrl-C land and report progress."""
    if poll_signals(work, more, 1 << 23) and merges.progress is not None:
        with gil:
            merges.progress(merges.count / <double> merges.observations)
    return 0

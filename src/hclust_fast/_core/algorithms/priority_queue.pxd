from ..base.types cimport Neighbour, intp
from .merge_log cimport MergeLog
from .store cimport Store

cdef struct Entry:
    intp nearest
    intp asked    # the step at which that was found
    intp changed  # the step of the cluster's last merge


cdef inline bint is_stale(const Entry* entries, intp cluster) noexcept nogil:
    return entries[entries[cluster].nearest].changed > entries[cluster].asked


cdef int merge_in_order(
    Store store, MergeLog merges, Neighbour* queue, Entry* entries, intp step
) except -1 nogil

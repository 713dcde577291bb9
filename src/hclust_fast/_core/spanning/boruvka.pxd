from ..algorithms.merge_log cimport MergeLog, record
from ..base.types cimport Neighbour, find_root, intp


cdef inline bint join(intp* parent, intp leader, Neighbour edge, MergeLog merges) noexcept nogil:
    """False when the edge closes a cycle, which only equal edges can."""
    cdef intp other = find_root(parent, edge.index)
    if other != leader:
        parent[leader] = other
        record(merges, leader, other, edge.distance)
    return other != leader

# One worker's means of comparing two lists of members.

from libc.math cimport INFINITY

from ...base.types cimport Neighbour, intp
from ...formulas.linkages cimport Linkage, pool
from ...simd.dispatch cimport MemberPoints, kdtree_kernels

cdef enum:
    PAIRS_PER_POLL = 1 << 24

cdef struct MemberScratch:
    const MemberPoints* points
    Neighbour* members      # of the two clusters being compared
    Neighbour* candidates
    double* panel           # room for eight points, or one box
    intp pairs              # compared so far
    intp next_poll
    # Two huge clusters take seconds to compare, so a comparison asks whether to give up.
    bint (*is_interrupted)(void* store) noexcept nogil
    void* store


cdef inline double pool_members(
    Linkage linkage, MemberScratch* scratch, const Neighbour* a, intp count_a, const Neighbour* b,
    intp count_b,
) noexcept nogil:
    """Infinite once the call is interrupted."""
    cdef intp most = count_a, count
    cdef double result = 0, run
    if count_a * count_b > PAIRS_PER_POLL:
        most = PAIRS_PER_POLL // count_b + 1
    while count_a:
        if scratch.pairs > scratch.next_poll:
            if scratch.is_interrupted(scratch.store):
                return INFINITY
            scratch.next_poll = scratch.pairs + PAIRS_PER_POLL // scratch.points.dims
        count = min(count_a, most)
        scratch.pairs += (count + 8) * (count_b + 8)
        run = kdtree_kernels.pool_pairs(
            linkage, scratch.points, scratch.panel, a, count, b, count_b
        )
        result = pool(linkage, result, run, 1)
        a, count_a = a + count, count_a - count
    return result

from .basics cimport Neighbour, intp
from .dispatch cimport MemberPoints, tree_loops
from .linkages cimport Linkage

cdef struct Bench:  # one worker's room
    const MemberPoints* points
    Neighbour* members    # of the two clusters being compared
    Neighbour* candidates
    double* panel         # for eight points, or one box
    intp pairs            # compared so far
    intp padding[3]       # to a cache line


cdef inline double pool_members(
    Linkage linkage, Bench* bench, const Neighbour* a, intp count_a, const Neighbour* b,
    intp count_b,
) noexcept nogil:
    bench.pairs += (count_a + 8) * (count_b + 8)
    return tree_loops.pool_pairs(linkage, bench.points, bench.panel, a, count_a, b, count_b)


cdef double farthest(
    Bench* bench, Neighbour* a, intp count_a, Neighbour* b, intp count_b, double known, double enough
) noexcept nogil

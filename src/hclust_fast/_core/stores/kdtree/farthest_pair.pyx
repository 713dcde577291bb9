"""The farthest pair between two lists of members, without visiting most pairs."""

from libc.math cimport INFINITY

from ...base.types cimport Neighbour, intp
from .member_scratch cimport Bench, pool_members
from ...formulas.linkages cimport Linkage
from ...formulas.metrics cimport add_term

cdef enum:
    SAMPLE = 16


cdef double farthest(
    Bench* bench, Neighbour* a, intp count_a, Neighbour* b, intp count_b, double known,
    double enough,
) noexcept nogil:
    """The largest sum of terms, if it is above `known`. Any value from `enough` up will do.

    Drops the members that cannot beat the best pair so far, and halves a list when that stalls.
    The lists are shuffled.
    """
    # Boxes prune less in more dimensions.
    cdef intp few = 256 << min(bench.points.dims, 12), before, half
    while count_a and count_b and known < enough:
        if count_a * count_b > 4 * SAMPLE * SAMPLE:
            known = max(known, _sampled(bench, a, count_a, b, count_b))
            if known >= enough:
                break
        if count_a * count_b <= few or min(count_a, count_b) <= 8:
            return max(known, pool_members(Linkage.COMPLETE, bench, a, count_a, b, count_b))
        before = count_a * count_b
        _box(bench, b, count_b)
        count_a = _keep_hopeful(bench, a, count_a, known)
        _box(bench, a, count_a)
        count_b = _keep_hopeful(bench, b, count_b, known)
        if 2 * count_a * count_b > before:
            if count_a < count_b:
                a, b, count_a, count_b = b, a, count_b, count_a
            half = _halve(bench, a, count_a)
            if 2 * half < count_a:  # recursing on the shorter part bounds the depth
                known = farthest(bench, a, half, b, count_b, known, enough)
                a, count_a = a + half, count_a - half
            else:
                known = farthest(bench, a + half, count_a - half, b, count_b, known, enough)
                count_a = half
    return known


cdef inline double _sampled(
    Bench* bench, const Neighbour* a, intp count_a, const Neighbour* b, intp count_b
) noexcept nogil:
    cdef Neighbour some_a[SAMPLE]
    cdef Neighbour some_b[SAMPLE]
    cdef size_t t
    for t in range(SAMPLE):
        some_a[t], some_b[t] = a[t * count_a // SAMPLE], b[t * count_b // SAMPLE]
    return pool_members(Linkage.COMPLETE, bench, some_a, SAMPLE, some_b, SAMPLE)


cdef inline void _box(Bench* bench, const Neighbour* members, intp count) noexcept nogil:
    cdef intp dims = bench.points.dims, t, k
    cdef double lower, upper, value
    for k in range(dims):
        lower, upper = INFINITY, -INFINITY
        for t in range(count):
            value = bench.points.rows[members[t].index * dims + k]
            lower, upper = min(lower, value), max(upper, value)
        bench.panel[k], bench.panel[dims + k] = lower, upper


cdef inline intp _keep_hopeful(
    Bench* bench, Neighbour* members, intp count, double known
) noexcept nogil:
    """Move to the front the members that are farther than `known` from the box's far corner."""
    cdef intp dims = bench.points.dims, kept = 0, t, k
    cdef const double* point
    cdef double reach
    bench.pairs += 16 * count
    for t in range(count):
        point, reach = bench.points.rows + members[t].index * dims, 0
        for k in range(dims):
            reach = add_term(
                bench.points.term, reach,
                max(point[k] - bench.panel[k], bench.panel[dims + k] - point[k]), 0, 1, 0,
            )
        members[t], members[kept] = members[kept], members[t]
        kept += reach > known
    return kept


cdef inline intp _halve(Bench* bench, Neighbour* members, intp count) noexcept nogil:
    """Split the members across their box's longest side."""
    cdef intp dims = bench.points.dims, widest = 0, left = 0, t, k
    cdef const double* box = bench.panel
    _box(bench, members, count)
    for k in range(dims):
        widest = k if box[dims + k] - box[k] > box[dims + widest] - box[widest] else widest
    cdef double middle = 0.5 * (box[widest] + box[dims + widest])
    for t in range(count):
        members[t], members[left] = members[left], members[t]
        left += bench.points.rows[members[left].index * dims + widest] < middle
    return left if 0 < left < count else count // 2

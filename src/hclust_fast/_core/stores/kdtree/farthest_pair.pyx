"""The farthest pair between two lists of members, found without visiting most pairs.

1. Any pair bounds the largest distance from below. `_sampled` raises `known` with a few pairs.
2. No member of a list is farther from a point than the far corner of the list's box (`_box`).
3. So a point whose far corner is within `known` is in no better pair, and `_keep_hopeful` drops it.
4. The maximum over a list is the larger of those over two parts. When 3 stalls, `farthest` splits
   the longer list (`_halve`), which shrinks the boxes.
5. A norm is convex, so a point inside the convex hull of a list is in no farthest pair, now or
   later. In a plane that is nearly every point, and `move_inner_to_front` finds most of them.

Akl and Toussaint (1978), A fast convex hull algorithm.
"""

from libc.math cimport INFINITY

from ...formulas.linkages cimport Linkage
from ...formulas.metrics cimport add_term
from .member_scratch cimport pool_members

cdef enum:
    SAMPLE = 16
    CORNERS = 8


cdef double farthest(
    MemberScratch* scratch, Neighbour* a, intp count_a, Neighbour* b, intp count_b, double known,
    double enough,
) noexcept nogil:
    """The largest sum of terms, if it is above `known`. Any value from `enough` up will do.

    Drops the members that cannot beat the best pair so far, and halves a list when that stalls.
    The lists are shuffled.
    """
    # Boxes prune less in more dimensions.
    cdef intp few = 256 << min(scratch.points.dims, 12), before, half
    while count_a and count_b and known < enough:
        if count_a * count_b > 4 * SAMPLE * SAMPLE:
            known = max(known, _sampled(scratch, a, count_a, b, count_b))
            if known >= enough:
                break
        if count_a * count_b <= few or min(count_a, count_b) <= 8:
            return max(known, pool_members(Linkage.COMPLETE, scratch, a, count_a, b, count_b))
        before = count_a * count_b
        _box(scratch, b, count_b)
        count_a = _keep_hopeful(scratch, a, count_a, known)
        _box(scratch, a, count_a)
        count_b = _keep_hopeful(scratch, b, count_b, known)
        if 2 * count_a * count_b > before:
            if count_a < count_b:
                a, b, count_a, count_b = b, a, count_b, count_a
            half = _halve(scratch, a, count_a)
            if 2 * half < count_a:  # recursing on the shorter part bounds the depth
                known = farthest(scratch, a, half, b, count_b, known, enough)
                a, count_a = a + half, count_a - half
            else:
                known = farthest(scratch, a + half, count_a - half, b, count_b, known, enough)
                count_a = half
    return known


cdef inline double _sampled(
    MemberScratch* scratch, const Neighbour* a, intp count_a, const Neighbour* b, intp count_b
) noexcept nogil:
    cdef Neighbour[SAMPLE] some_a, some_b
    cdef size_t t
    for t in range(SAMPLE):
        some_a[t], some_b[t] = a[t * count_a // SAMPLE], b[t * count_b // SAMPLE]
    return pool_members(Linkage.COMPLETE, scratch, some_a, SAMPLE, some_b, SAMPLE)


cdef inline void _box(MemberScratch* scratch, const Neighbour* members, intp count) noexcept nogil:
    cdef intp dims = scratch.points.dims, t, k
    cdef double lower, upper, value
    for k in range(dims):
        lower, upper = INFINITY, -INFINITY
        for t in range(count):
            value = scratch.points.rows[members[t].index * dims + k]
            lower, upper = min(lower, value), max(upper, value)
        scratch.panel[k], scratch.panel[dims + k] = lower, upper


cdef inline intp _keep_hopeful(
    MemberScratch* scratch, Neighbour* members, intp count, double known
) noexcept nogil:
    """Move to the front the members that are farther than `known` from the box's far corner."""
    cdef intp dims = scratch.points.dims, kept = 0, t, k
    cdef const double* point
    cdef double reach
    scratch.pairs += 16 * count
    for t in range(count):
        point, reach = scratch.points.rows + members[t].index * dims, 0
        for k in range(dims):
            reach = add_term(
                scratch.points.term, reach,
                max(point[k] - scratch.panel[k], scratch.panel[dims + k] - point[k]), 0, 1, 0,
            )
        members[t], members[kept] = members[kept], members[t]
        kept += reach > known
    return kept


cdef inline intp _halve(MemberScratch* scratch, Neighbour* members, intp count) noexcept nogil:
    """Split the members across their box's longest side."""
    cdef intp dims = scratch.points.dims, widest = 0, left = 0, t, k
    cdef const double* box = scratch.panel
    _box(scratch, members, count)
    for k in range(dims):
        widest = k if box[dims + k] - box[k] > box[dims + widest] - box[widest] else widest
    cdef double middle = 0.5 * (box[widest] + box[dims + widest])
    for t in range(count):
        members[t], members[left] = members[left], members[t]
        left += scratch.points.rows[members[left].index * dims + widest] < middle
    return left if 0 < left < count else count // 2


cdef intp move_inner_to_front(const double* rows, Neighbour* members, intp count) noexcept nogil:
    """Those strictly inside the octagon of the outermost members of a plane. Gives their count."""
    cdef double[CORNERS] reach, along, xs, ys, across, up
    cdef intp[CORNERS] outermost
    cdef const double* origin = rows + 2 * members[0].index
    cdef intp t, k, sides = 0, inner = 0
    cdef double x, y
    cdef bint is_inner
    for k in range(CORNERS):
        reach[k], outermost[k] = 0, members[0].index
    for t in range(1, count):
        x, y = rows[2 * members[t].index] - origin[0], rows[2 * members[t].index + 1] - origin[1]
        along[0], along[1], along[2], along[3] = x, x + y, y, y - x  # anticlockwise
        for k in range(CORNERS // 2):
            along[CORNERS // 2 + k] = -along[k]
        for k in range(CORNERS):
            outermost[k] ^= (outermost[k] ^ members[t].index) & -<intp> (along[k] > reach[k])
            reach[k] = max(reach[k], along[k])
    for k in range(CORNERS):
        t = outermost[(k + 1) % CORNERS]
        xs[sides], ys[sides] = rows[2 * outermost[k]], rows[2 * outermost[k] + 1]
        across[sides], up[sides] = rows[2 * t] - xs[sides], rows[2 * t + 1] - ys[sides]
        sides += t != outermost[k]
    for t in range(count):
        x, y, is_inner = rows[2 * members[t].index], rows[2 * members[t].index + 1], sides > 2
        for k in range(sides):
            is_inner &= across[k] * (y - ys[k]) > up[k] * (x - xs[k])
        members[t], members[inner] = members[inner], members[t]
        inner += is_inner
    return inner

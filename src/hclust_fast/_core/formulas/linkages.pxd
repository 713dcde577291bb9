# Every linkage formula, in two forms that agree to rounding.

from libc.math cimport INFINITY, sqrt

cpdef enum Linkage:
    SINGLE
    COMPLETE
    AVERAGE
    WEIGHTED
    WARD
    CENTROID
    MEDIAN


cdef inline bint is_reducible(Linkage linkage) noexcept nogil:
    """Whether a merged cluster is never nearer to a third than both of its parts were."""
    return linkage != CENTROID and linkage != MEDIAN


cdef inline bint is_geometric(Linkage linkage) noexcept nogil:
    """Whether the linkage is defined by cluster centres, and so by squared distances."""
    return linkage == WARD or linkage == CENTROID or linkage == MEDIAN


cdef inline double share_of(Linkage linkage, double size, double other_size) noexcept nogil:
    """The weight of one part in a merged cluster."""
    if linkage == WEIGHTED or linkage == MEDIAN:
        return 0.5
    return size / (size + other_size)


# One merge at a time: the Lance-Williams recurrence.

cdef inline double after_merge(
    Linkage linkage, double to_a, double to_b, double between,
    double size_a, double size_b, double size,
) noexcept nogil:
    """The distance from the union of a and b to a third cluster of `size`.

    Centroid and median take and give squared distances. The reducible linkages round as SciPy's
    do, operation for operation, so that ties fall the same way.
    """
    cdef double a, b, inverse
    if linkage == SINGLE:
        return min(to_a, to_b)
    if linkage == COMPLETE:
        return max(to_a, to_b)
    if linkage == AVERAGE:
        return (size_a * to_a + size_b * to_b) / (size_a + size_b)
    if linkage == WEIGHTED:
        return 0.5 * (to_a + to_b)
    if linkage == WARD:
        inverse = 1.0 / (size_a + size_b + size)
        return sqrt(
            (size + size_a) * inverse * to_a * to_a
            + (size + size_b) * inverse * to_b * to_b
            - size * inverse * between * between
        )
    a = share_of(linkage, size_a, size_b)
    b = share_of(linkage, size_b, size_a)
    return a * to_a + b * to_b - a * b * between


cdef inline double bound_after_merge(
    Linkage linkage, double to_a, double to_b, double between,
    double size_a, double size_b, double size,
) noexcept nogil:
    """The same from lower bounds, which may be infinite. Here Ward's distances are squared too."""
    to_a, to_b = max(to_a, between), max(to_b, between)  # a and b are each other's nearest
    if linkage == WARD:
        return ((size + size_a) * to_a + (size + size_b) * to_b - size * between) / (
            size_a + size_b + size
        )
    return after_merge(linkage, to_a, to_b, between, size_a, size_b, size)


# Many merges at once. The distance between two groups of items follows from pooling one term for
# each pair of members, weighted by the product of their shares, and from the groups' spreads.

cdef inline double inverse_size(Linkage linkage, double size) noexcept nogil:
    """Two of these add up to the ratio of squared centre distance to squared height."""
    return 0.5 / size if linkage == WARD else 0.5


cdef inline double pair_term(Linkage linkage, double distance, double inverse_sizes) noexcept nogil:
    return distance * distance * inverse_sizes if is_geometric(linkage) else distance


cdef inline double empty_pool(Linkage linkage) noexcept nogil:
    return INFINITY if linkage == SINGLE else 0.0


cdef inline double pool(Linkage linkage, double pooled, double term, double share) noexcept nogil:
    if linkage == SINGLE:
        return min(pooled, term)
    if linkage == COMPLETE:
        return max(pooled, term)
    return pooled + share * term


cdef inline double pooled_distance(
    Linkage linkage, double pooled, double spreads, double size_a, double size_b,
) noexcept nogil:
    """`spreads` adds up both groups' mean squared distance from a member to the centre."""
    if not is_geometric(linkage):
        return pooled
    cdef double squared = max(pooled - spreads, 0.0)
    return sqrt(squared * (2 * size_a * size_b / (size_a + size_b)) if linkage == WARD else squared)

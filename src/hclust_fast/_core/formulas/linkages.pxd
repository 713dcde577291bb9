# Every linkage: its code, its traits and its formulas. A trait lists the linkages that have it,
# so a new linkage has none, and no store or formula takes it for another.
#
# Lance and Williams (1967), A general theory of classificatory sorting strategies.

from libc.math cimport INFINITY, NAN, sqrt

cpdef enum Linkage:
    SINGLE
    COMPLETE
    AVERAGE
    WEIGHTED
    WARD
    CENTROID
    MEDIAN
    WARD_D
    FLEXIBLE
    LINKAGE_COUNT

cpdef enum Pooling:  # how the distance of two clusters follows from their members' pairs
    NOT_POOLED       # it does not: only the recurrence gives it
    MINIMUM
    MAXIMUM
    MEAN


cdef inline bint is_reducible(Linkage linkage) noexcept nogil:
    """Whether a merged cluster is never nearer to a third than both of its parts were."""
    return linkage in (SINGLE, COMPLETE, AVERAGE, WEIGHTED, WARD, WARD_D)


cdef inline bint is_geometric(Linkage linkage) noexcept nogil:
    """Whether the linkage is defined by cluster centres, and so pools squared distances."""
    return linkage in (WARD, CENTROID, MEDIAN)


cdef inline bint recurs_on_squares(Linkage linkage) noexcept nogil:
    """Whether `after_merge` takes and gives squared distances."""
    return linkage in (CENTROID, MEDIAN)


cdef inline bint counts_halves(Linkage linkage) noexcept nogil:
    """Whether the two parts of a merged cluster count equally, whatever their sizes."""
    return linkage in (WEIGHTED, MEDIAN)


cdef inline double size_power(Linkage linkage) noexcept nogil:
    """The p for which multiplying every size by c multiplies every height by c^p."""
    return 0.5 if linkage == WARD else 1 if linkage == WARD_D else 0


cdef inline Pooling pooling_of(Linkage linkage) noexcept nogil:
    if linkage == SINGLE:
        return MINIMUM
    if linkage == COMPLETE:
        return MAXIMUM
    return MEAN if linkage in (AVERAGE, WEIGHTED) or is_geometric(linkage) else NOT_POOLED


cdef inline Linkage checked(Linkage linkage, bint must_pool) except *:
    """The code that a store was given, once it is known to be one that the store serves."""
    if <size_t> linkage >= LINKAGE_COUNT or (must_pool and pooling_of(linkage) == NOT_POOLED):
        raise ValueError(f"this store does not serve the linkage with the code {<int> linkage}")
    return linkage


cdef inline double share_of(Linkage linkage, double size, double other_size) noexcept nogil:
    """The weight of one part in a merged cluster."""
    return 0.5 if counts_halves(linkage) else size / (size + other_size)


cdef inline double size_factor(Linkage linkage, double size_a, double size_b) noexcept nogil:
    """The distance of two points of these sizes over that of two points of size 1.

    It is (2|A||B| / (|A| + |B|))^p, for the two powers other than 0 that `size_power` gives.
    """
    cdef double harmonic_mean = 2 * size_a * size_b / (size_a + size_b)
    return sqrt(harmonic_mean) if size_power(linkage) == 0.5 else harmonic_mean


# One merge at a time: the Lance-Williams recurrence.

cdef inline double after_merge(
    Linkage linkage, double to_a, double to_b, double between,
    double size_a, double size_b, double size, double parameter,
) noexcept nogil:
    """The distance from the union of a and b to a third cluster of `size`.

    SciPy's reducible linkages round as they do there, operation for operation, so that ties fall
    the same way. `parameter` is for a linkage that has one.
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
    if linkage in (CENTROID, MEDIAN):
        a, b = share_of(linkage, size_a, size_b), share_of(linkage, size_b, size_a)
        return a * to_a + b * to_b - a * b * between
    if linkage == WARD_D:
        return ((size + size_a) * to_a + (size + size_b) * to_b - size * between) / (
            size_a + size_b + size
        )
    if linkage == FLEXIBLE:
        return 0.5 * (1 - parameter) * (to_a + to_b) + parameter * between
    return NAN


cdef inline double bound_after_merge(
    Linkage linkage, double to_a, double to_b, double between,
    double size_a, double size_b, double size,
) noexcept nogil:
    """The same from lower bounds, which may be infinite. Here Ward's distances are squared too."""
    to_a, to_b = max(to_a, between), max(to_b, between)  # a and b are each other's nearest
    if linkage == WARD:
        return after_merge(WARD_D, to_a, to_b, between, size_a, size_b, size, 0)
    return after_merge(linkage, to_a, to_b, between, size_a, size_b, size, 0)


# Many merges at once, for the linkages that pool. The distance of two groups of items follows from
# one term for each pair of members, weighted by the product of their shares, and from the groups'
# spreads.

cdef inline double inverse_size(Linkage linkage, double size) noexcept nogil:
    """The w(A) for which height(A, B)^2 = |c_A - c_B|^2 / (w(A) + w(B)).

    It is 1 / (2|A|) for Ward, and 1/2 where sizes do not count.
    """
    return 0.5 / size if linkage == WARD else 0.5


cdef inline double pair_term(Linkage linkage, double distance, double inverse_sizes) noexcept nogil:
    return distance * distance * inverse_sizes if is_geometric(linkage) else distance


cdef inline double empty_pool(Linkage linkage) noexcept nogil:
    return INFINITY if pooling_of(linkage) == MINIMUM else 0.0


cdef inline double pool(Linkage linkage, double pooled, double term, double share) noexcept nogil:
    """Fold one pair's term into a minimum, a maximum or a weighted mean."""
    if linkage == SINGLE:
        return min(pooled, term)
    if linkage == COMPLETE:
        return max(pooled, term)
    return pooled + share * term  # `checked` has made sure that the linkage pools


cdef inline double pooled_distance(
    Linkage linkage, double pooled, double spreads, double size_a, double size_b,
) noexcept nogil:
    """`spreads` adds up both groups' mean squared distance from a member to the centre."""
    if not is_geometric(linkage):
        return pooled
    cdef double squared = max(pooled - spreads, 0.0)
    return sqrt(squared * (2 * size_a * size_b / (size_a + size_b)) if linkage == WARD else squared)

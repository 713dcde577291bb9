# Every distance formula: a term for each feature, added up in order, and then a finish.
# The registry in hclust_fast/_distances says which of them make up each named metric.

from libc.float cimport DBL_MAX, DBL_MIN
from libc.math cimport fabs, log, pow, sqrt

from ..base.types cimport intp, multiply_add
from .vector_math cimport arc_of_chord, cubic, logarithm, power

cpdef enum Term:
    NO_TERM
    SQUARED_DIFFERENCE
    DIFFERENCE
    CUBED_DIFFERENCE
    POWER_OF_DIFFERENCE
    LIBM_POWER_OF_DIFFERENCE  # the LIBM terms are slow, but round as SciPy does
    LARGEST_DIFFERENCE
    RELATIVE_DIFFERENCE
    UNEQUAL
    SIZE_OF_SUM
    DIVERGENCE
    LIBM_DIVERGENCE
    PRODUCT
    BITS_IN_BOTH
    LEAST_SUM
    KNOWN_SQUARED_DIFFERENCE  # these four pass over a NaN
    KNOWN
    CAPPED_DIFFERENCE
    COMPARABLE         # known, and not absent from both

cpdef enum Finish:
    SUM
    MEAN
    ROOT
    PTH_ROOT
    ARC
    RATIO
    ROOT_OF_RATIO
    COSINE
    TANIMOTO
    HAMMING
    DICE
    JACCARD
    ROGERS_TANIMOTO
    RUSSELL_RAO
    SOKAL_SNEATH
    YULE

cpdef enum MissingRule:  # what a correlation is taken of, where it is taken pair by pair
    NO_MISSING
    VALUES
    RANKS

cdef enum Kind:  # of the numbers in the user's array
    FLOAT64
    FLOAT32
    FLOAT16
    BFLOAT16
    BYTE
    SIGNED_BYTE
    TRUTH

cdef enum:
    TILE_ROWS = 4
    STRIP = 384  # columns of sums per row of a tile; a multiple of every panel width

cdef struct Formula:
    intp features
    const double* weights  # or NULL
    double p
    double total           # what MEAN divides by, and the weight of all features

cdef struct Adjustment:  # of one row
    double factor, origin, mean, divisor


cdef inline double adjusted(const Adjustment* by, double value) noexcept nogil:
    return ((value * by.factor - by.origin) - by.mean) / by.divisor


cdef inline bint cancels(double squared_distance, double squared_lengths) noexcept nogil:
    """Whether a squared distance from a product has lost more than six bits."""
    return squared_distance < squared_lengths * (1. / 64)


cdef inline bint is_inaccurate(double distance, double error_bound) noexcept nogil:
    return ((error_bound < distance) & (distance <= DBL_MAX)) ^ 1


cdef inline double _divergence(double a, double b) noexcept nogil:
    """Half of a ln(a/m) + b ln(b/m), where m is their mean."""
    cdef double mean = 0.5 * (a + b), inverse = 1 / max(mean, 1e-300)
    cdef double t = 0.5 * (a - b) * inverse, z = t * t
    # The logarithms cancel when a is near b, so use the sum of t^2k / (2k (2k - 1)) there.
    cdef double series = mean * z * (
        cubic(z, 1. / 2, 1. / 12, 1. / 30, 1. / 56)
        + (z * z) * (z * z) * cubic(z, 1. / 90, 1. / 132, 1. / 182, 1. / 240)
    )
    cdef double direct = 0.5 * (a * logarithm(a * inverse) + b * logarithm(b * inverse))
    return series if z < 1. / 64 else direct


cdef inline double absent() noexcept nogil:
    """Stands for false in a feature where two falses say nothing."""
    return -1e300


cdef inline double add_term(
    Term term, double total, double a, double b, double weight, double p
) noexcept nogil:
    cdef double difference = fabs(a - b)
    if term == SQUARED_DIFFERENCE:
        return total + weight * ((a - b) * (a - b))
    if term == DIFFERENCE:
        return total + weight * difference
    if term == CUBED_DIFFERENCE:
        return total + weight * (difference * difference * difference)
    if term == POWER_OF_DIFFERENCE:
        return total + weight * power(difference, p)
    if term == LIBM_POWER_OF_DIFFERENCE:
        return total + weight * pow(difference, p)
    if term == LARGEST_DIFFERENCE:
        return max(total, difference)
    if term == LEAST_SUM:
        return min(total, a + b)
    if term == RELATIVE_DIFFERENCE:
        return total + weight * difference / max(fabs(a) + fabs(b), DBL_MIN)
    if term == UNEQUAL:
        return total + (weight if a != b else 0.0)
    if term == SIZE_OF_SUM:
        return total + weight * fabs(a + b)
    if term == KNOWN_SQUARED_DIFFERENCE:
        return total + weight * (difference * difference if difference >= 0 else 0.0)
    if term == KNOWN:
        return total + (weight if difference >= 0 else 0.0)
    if term == CAPPED_DIFFERENCE:
        return total + weight * (min(difference, 1.0) if difference >= 0 else 0.0)
    if term == COMPARABLE:
        return total + (weight if a + b > 1.5 * absent() else 0.0)
    if term == DIVERGENCE:
        return total + _divergence(a, b)
    if term == LIBM_DIVERGENCE:
        total += 0.5 * a * log(a / (0.5 * (a + b))) if a > 0 else 0.0
        return max(total + 0.5 * b * log(b / (0.5 * (a + b))) if b > 0 else total, 0.0)
    return multiply_add(weight * a, b, total)


cdef inline double _share(double part, double whole) noexcept nogil:
    return part / (whole if part > 0 else 1.0)


cdef inline double finished(
    Finish finish, double first, double second, double term_a, double term_b, double p, double total
) noexcept nogil:
    """The distance from a pair's sums and from a number that each row brings.

    For booleans, `first` and `second` weigh the features that are true in both rows and in just
    one, and each row brings the weight of its true features. For COSINE it brings its length.
    For TANIMOTO it brings its sum, and `first` is the sum of |a - b| = max(a, b) - min(a, b).
    """
    cdef double discordant
    if finish == SUM:
        return first
    if finish == MEAN:
        return first / total
    if finish == ROOT:
        return sqrt(first)
    if finish == PTH_ROOT:
        return pow(first, 1 / p)
    if finish == ARC:
        return arc_of_chord(first)
    if finish == RATIO:
        return first / second
    if finish == ROOT_OF_RATIO:
        return sqrt(first * (total / second)) * p
    if finish == COSINE:
        return 1 - max(first / (term_a * term_b), -1.0)
    if finish == TANIMOTO:  # 2 max(a, b) = a + b + |a - b|
        return min(_share(2 * first, (term_a + term_b) + first), 1.0)
    if finish == HAMMING:
        return second / total
    if finish == DICE:
        return _share(second, 2 * first + second)
    if finish == JACCARD:
        return _share(second, first + second)
    if finish == ROGERS_TANIMOTO:
        return 2 * second / (total + second)
    if finish == RUSSELL_RAO:
        return (total - first) / total
    if finish == SOKAL_SNEATH:
        return _share(2 * second, first + 2 * second)
    discordant = (term_a - first) * (term_b - first)
    return _share(2 * discordant, first * max(total - first - second, 0.0) + discordant)

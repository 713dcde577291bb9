# Elementary functions without calls or branches, so that kernels over them vectorise.

from libc.math cimport M_PI, sqrt
from libc.stdint cimport uint64_t

from ..base.types cimport from_bits, to_bits


cdef inline double cubic(double x, double a, double b, double c, double d) noexcept nogil:
    """Polynomials are put together from these, as Horner's long chain would leave units idle."""
    return (a + b * x) + (x * x) * (c + d * x)


cdef inline double _log_mantissa(double x, double* exponent) noexcept nogil:
    """ln m, where x = m * 2**exponent and m is within a factor of sqrt(2) of 1."""
    cdef uint64_t one = to_bits(1.0), bits = to_bits(x)
    cdef uint64_t biased = (bits + one - to_bits(0.7071067811865476)) >> 52
    cdef double m = from_bits(bits + one - (biased << 52))
    cdef double s = (m - 1) / (m + 1), z = s * s, z4 = (z * z) * (z * z)
    # Placed in the mantissa of 2**52, an integer becomes a double on any SIMD level.
    exponent[0] = from_bits(to_bits(4503599627370496.0) | biased) - (4503599627370496.0 + 1023)
    return s * (
        cubic(z, 2., 2. / 3, 2. / 5, 2. / 7) + z4 * cubic(z, 2. / 9, 2. / 11, 2. / 13, 2. / 15)
        + (z4 * z4) * (2. / 17 + 2. / 19 * z)
    )


cdef inline double logarithm(double x) noexcept nogil:
    """ln x to a few ulps; finite at 0."""
    cdef double exponent, rest = _log_mantissa(x, &exponent)
    return exponent * 0.6931471805599453 + rest


cdef inline double power(double x, double p) noexcept nogil:
    """x**p for x >= 0 and p > 0. The p-th root of the result is right to a few ulps."""
    cdef double exponent, rest = _log_mantissa(x, &exponent) * p
    cdef double rounder = 6755399441055744.0 + 1023  # leaves a biased exponent in the low bits
    cdef double twos = p * exponent
    cdef double whole = min(max(twos + rest * 1.4426950408889634, -1023.), 1024.) + rounder
    cdef double f = min(max((twos - (whole - rounder)) * 0.6931471805599453 + rest, -1.), 1.)
    cdef double f4 = (f * f) * (f * f)
    cdef double series = (
        cubic(f, 1., 1., 1. / 2, 1. / 6) + f4 * cubic(f, 1. / 24, 1. / 120, 1. / 720, 1. / 5040)
        + (f4 * f4) * (
            cubic(f, 1. / 40320, 1. / 362880, 1. / 3628800, 1. / 39916800) + f4 * (1. / 479001600)
        )
    )
    return from_bits(
        to_bits(series * from_bits(<uint64_t> to_bits(whole) << 52)) & (-to_bits(x) >> 63)
    )


cdef inline double arc_of_chord(double squared) noexcept nogil:
    """The angle between two unit vectors, from their squared distance."""
    cdef double sine = min(0.5 * sqrt(squared), 1.0)
    cdef bint is_wide = sine > 0.5
    cdef double z = 0.5 - 0.5 * sine if is_wide else 0.25 * squared, z4 = (z * z) * (z * z)
    # A Chebyshev fit of asin(x) / x in z = x * x, up to z = 1/4.
    cdef double ratio = cubic(
        z, 1.0, 0.16666666666664942, 0.07500000000385201, 0.044642856805998936
    ) + z4 * cubic(
        z, 0.03038195969768514, 0.022371749733164054, 0.01735977964134998, 0.01388484282640208
    ) + (z4 * z4) * (z4 * 0.03187962140081284 + cubic(
        z, 0.012170138592391726, 0.0065293020047365695, 0.019513468251252167, -0.016187392271599134
    ))
    return M_PI - 4 * sqrt(z) * ratio if is_wide else 2 * sine * ratio


cdef inline double lost_in_sum(double a, double b) noexcept nogil:
    """Exactly what rounding takes from a + b (Knuth's two-sum)."""
    cdef double total = a + b, taken = total - a
    return (a - (total - taken)) + (b - taken)

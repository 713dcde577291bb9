# Logarithm and power without calls or branches, so that loops over them vectorise.

from libc.stdint cimport uint64_t

from .basics cimport from_bits, to_bits


cdef inline double _log_mantissa(double x, double* exponent) noexcept nogil:
    """ln m, where x = m * 2**exponent and m is within a factor of sqrt(2) of 1."""
    cdef uint64_t one = to_bits(1.0), bits = to_bits(x)
    cdef uint64_t biased = (bits + one - to_bits(0.7071067811865476)) >> 52
    cdef double m = from_bits(bits + one - (biased << 52))
    cdef double s = (m - 1) / (m + 1), z = s * s
    # Placed in the mantissa of 2**52, an integer becomes a double on any level.
    exponent[0] = from_bits(to_bits(4503599627370496.0) | biased) - (4503599627370496.0 + 1023)
    return 2 * s * (1 + z * (1. / 3 + z * (1. / 5 + z * (1. / 7 + z * (1. / 9 + z * (
        1. / 11 + z * (1. / 13 + z * (1. / 15 + z * (1. / 17 + z * (1. / 19))))))))))


cdef inline double logarithm(double x) noexcept nogil:
    """ln x to a few ulps; finite at 0."""
    cdef double exponent, rest = _log_mantissa(x, &exponent)
    return exponent * 0.6931471805599453 + rest


cdef inline double power(double x, double p) noexcept nogil:
    """x**p for x >= 0 and p > 0. The p-th root of the result is right to a few ulps."""
    cdef double exponent, rest = _log_mantissa(x, &exponent) * p
    cdef double rounder = 6755399441055744.0 + 1023  # leaves a biased exponent in the low bits
    cdef double whole = min(max(p * exponent + rest * 1.4426950408889634, -1023.0), 1024.0) + rounder
    cdef double f = min(max((p * exponent - (whole - rounder)) * 0.6931471805599453 + rest, -1.), 1.)
    cdef double series = 1 + f * (1 + f * (1. / 2 + f * (1. / 6 + f * (1. / 24 + f * (
        1. / 120 + f * (1. / 720 + f * (1. / 5040 + f * (1. / 40320 + f * (1. / 362880 + f * (
            1. / 3628800 + f * (1. / 39916800 + f * (1. / 479001600))))))))))))
    return series * from_bits(<uint64_t> to_bits(whole) << 52) if x > 0 else 0.0

# Correlation distance over the features that both of two rows have. Missing values are NaN.

from libc.math cimport NAN, sqrt

from ..base.types cimport intp, set_all


cdef inline void _rank_again(double* ranks, intp count, double* tally, intp d) noexcept nogil:
    """Turn some of the ranks 0 to d - 1 into their mean ranks among themselves."""
    cdef double below = 0, equal
    cdef intp k
    set_all(tally, d, 0)
    for k in range(count):
        tally[<intp> ranks[k]] += 1
    for k in range(d):
        equal = tally[k]
        tally[k], below = below + 0.5 * equal, below + equal
    for k in range(count):
        ranks[k] = tally[<intp> ranks[k]]


cdef inline double _centre(double* values, intp count) noexcept nogil:
    """Gives the length that is left."""
    cdef double origin = values[0], mean = 0, squares = 0
    cdef intp k
    for k in range(count):
        mean += values[k] - origin
    for k in range(count):
        values[k] = (values[k] - origin) - mean / count
        squares += values[k] * values[k]
    return sqrt(squares)


cdef inline double pairwise_correlation(
    const double* a, const double* b, intp d, bint are_ranks, double* buffer
) noexcept nogil:
    """NaN if either row is constant on those features. `buffer` holds three rows."""
    cdef double* x = buffer
    cdef double* y = buffer + d
    cdef double difference, squares = 0
    cdef intp count = 0, k
    for k in range(d):
        x[count], y[count] = a[k], b[k]
        count += a[k] == a[k] and b[k] == b[k]
    if count < 2:
        return NAN
    if are_ranks:
        _rank_again(x, count, buffer + 2 * d, d)
        _rank_again(y, count, buffer + 2 * d, d)
    cdef double x_length = _centre(x, count), y_length = _centre(y, count)
    for k in range(count):
        difference = x[k] / x_length - y[k] / y_length
        squares += difference * difference
    return 0.5 * squares

# What the filter (bounds.pyx) shares with its vector kernels.

from libc.stdint cimport uint8_t

from ..base.types cimport intp

cdef enum:
    BAND = 6    # rows at a time
    PANEL = 64  # columns at a time, on every SIMD level
    FEW = 12    # fewer columns are not worth a panel
    PAD = 16    # float32 rows are padded with zeros to a multiple of this
    LINE = 64   # and rounded rows to a multiple of this many bytes

cdef struct Centre:  # of a cluster: one of its members, plus an offset
    const double* anchor
    const double* offset

cdef struct Rounding:  # of a row v to v' = step x whole numbers
    float step
    double length, rounded, residual  # |v|^2, |v'|^2 and |v - v'|^2

# Rows against one panel of columns. A pair passes if
#     terms[i] + terms[j] - 2 rows[i].rows[j]
#         < max(limits[i], limits[j]) (inverse_sizes[i] + inverse_sizes[j]).
# The arrays are by place in the tile, and may be read a panel beyond their ends.
# With `steps`, rows and panel hold four bytes in place of each float, and the product of two rows
# is steps[i] steps[j] times that of their bytes, which `dots` holds as an int32.
cdef struct FilterTask:
    const float* steps
    const float** rows
    const float* terms
    const float* inverse_sizes
    const float* limits
    const float* panel
    intp features, row_stop, first_column, columns
    intp lines_ahead  # of each coming row to prefetch: they lie anywhere
    float* dots       # BAND rows of PANEL products
    uint8_t passed[PANEL]  # by column, a bit for each row


cdef inline double unit() noexcept nogil:
    """Of float32 rounding."""
    return 1. / (1 << 24)


cdef inline double widest() noexcept nogil:
    """2^41, at which coordinates are clamped."""
    return 2199023255552.


cdef inline double underflow() noexcept nogil:
    """More than it can cost a sum, and still far below the longest row's 2^80."""
    return 1e-27


cdef inline intp byte_panel_size(intp words) noexcept nogil:
    """In floats, for rounded rows of so many times four bytes."""
    return PANEL * (words + words // 16 + 1)


cdef inline void pack_panel(
    const float** rows, intp count, intp features, float* panel
) noexcept nogil:
    """Transpose up to PANEL rows, a cache line's square at a time. The last fills up the rest."""
    cdef const float* group[PAD]
    cdef intp first, k, lane
    for first in range(PANEL // PAD):
        for lane in range(PAD):
            group[lane] = rows[min(first * PAD + lane, count - 1)]
        for k in range(features):
            for lane in range(PAD):
                panel[k * PANEL + first * PAD + lane] = group[lane][k]

"""Holds the upper triangle of a distance matrix, condensed or square, in float64 or float32.

In either layout, entry (i, j) with i < j is at offsets[i] + j.
"""

cimport numpy as cnp
from cython cimport floating
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memmove

from ..base.types cimport nobody, prefetch, round_up, to_bits, set_all
from ..formulas.linkages cimport Linkage, size_factor
from ..simd.dispatch cimport pool_row, row_kernels

cnp.import_array()

cdef enum:
    TILE = 32


cdef inline void _gather_column(
    const floating* column, Matrix matrix, const Place* places, intp count, bint squared,
    double* out,
) noexcept nogil:
    cdef const intp* offsets = matrix.offsets
    cdef intp t, ahead = lookahead(matrix.n)
    cdef double value
    for t in range(min(ahead, count)):
        prefetch(column + offsets[places[t].item])
    for t in range(count):
        if t < count - ahead:
            prefetch(column + offsets[places[t + ahead].item])
        value = column[offsets[places[t].item]]
        out[places[t].column] = value * value if squared else value


cdef inline void _gather_row(
    const floating* row, const Place* places, intp count, bint squared, double* out
) noexcept nogil:
    cdef intp t
    cdef double value
    for t in range(count):
        value = row[places[t].item]
        out[places[t].column] = value * value if squared else value


cdef inline void _scatter(
    floating* data, Matrix matrix, intp i, const Place* places, intp count, bint squared,
    const double* values,
) noexcept nogil:
    cdef intp t, ahead = lookahead(matrix.n)
    cdef double value
    for t in range(count):
        prefetch(data + position(matrix, i, places[min(t + ahead, count - 1)].item))
        value = values[places[t].column]
        data[position(matrix, i, places[t].item)] = <floating> (sqrt(value) if squared else value)


cdef inline void _weigh(
    floating* data, Matrix matrix, Linkage linkage, const double* sizes, intp start, intp stop,
    Place* others,
) noexcept nogil:
    """Two points of size 1 keep their distance, and after merging repeats those are most."""
    cdef intp i, j, t, count = 0
    cdef floating* row
    cdef double size
    for j in range(start, matrix.n):
        others[count].item = j
        count += sizes[j] != 1
    for i in range(start, stop):
        row, size = data + matrix.offsets[i], sizes[i]
        if size == 1:
            for t in range(places_before(others, count, i), count):
                j = others[t].item
                row[j] = <floating> (row[j] * size_factor(linkage, 1, sizes[j]))
        else:
            for j in range(i + 1, matrix.n):
                row[j] = <floating> (row[j] * size_factor(linkage, size, sizes[j]))


cdef inline double _asymmetry(const floating* data, intp n, intp start, intp stop) noexcept nogil:
    cdef intp i, j, tile, first, last
    cdef double upper, lower, difference, worst = 0
    for tile in range(start // TILE, (n + TILE - 1) // TILE):
        first, last = tile * TILE, min((tile + 1) * TILE, n)
        for j in range(last, min(last + TILE, n)):
            for i in range((stop - start) // 8 + 1):
                prefetch(data + j * n + start + 8 * i)
        for i in range(start, stop):
            for j in range(TILE // 8):
                prefetch(data + i * n + last + 8 * j)
            if _mirrors(data + i * n, data + i, n, first, last):
                continue
            for j in range(first, last):
                upper, lower = data[i * n + j], data[j * n + i]
                if upper != lower:
                    difference = fabs(upper - lower)
                    worst = max(difference if difference == difference else INFINITY, worst)
    return worst


cdef inline bint _mirrors(
    const floating* row, const floating* column, intp n, intp first, intp last
) noexcept nogil:
    cdef int64_t differences = 0
    cdef intp j
    for j in range(first, last):
        differences |= to_bits(row[j]) ^ to_bits(column[j * n])
    return differences == 0


cpdef bint can_wrap(cnp.ndarray array):
    """Whether an array is native float64 or float32, aligned and C-contiguous."""
    cdef int kind = cnp.PyArray_TYPE(array)
    return (kind == cnp.NPY_FLOAT64 or kind == cnp.NPY_FLOAT32) and cnp.PyArray_ISCARRAY_RO(array)


cdef class Matrix(Arena):
    """Wraps an array without a copy. Only a scratch matrix is ever written to."""

    def __init__(self, cnp.ndarray array not None, intp n, bint is_scratch):
        cdef intp i
        cdef bint is_square = cnp.PyArray_NDIM(array) == 2
        self.is_float32 = cnp.PyArray_TYPE(array) == cnp.NPY_FLOAT32
        if not (
            can_wrap(array) and (cnp.PyArray_ISWRITEABLE(array) or not is_scratch)
            and cnp.PyArray_SIZE(array) == (n * n if is_square else n * (n - 1) // 2)
        ):
            raise ValueError("the array does not hold a matrix of this size in native layout")
        self.array = array
        self.n = n
        self.is_scratch = is_scratch
        self.data = cnp.PyArray_DATA(array)
        self.largest, self.allows_infinity = DBL_MAX, True
        self.offsets = <intp*> self.reserve(n * sizeof(intp))
        for i in range(n):
            self.offsets[i] = i * n - (0 if is_square else (i + 1) * (i + 2) // 2)

    @staticmethod
    def band(intp n, intp start, intp stop):
        """A scratch float64 matrix of which only these rows exist."""
        cdef Matrix band = Matrix.__new__(Matrix)
        cdef intp i
        band.n, band.is_scratch, band.largest = n, True, DBL_MAX
        band.data = band.reserve((stop - start) * (n - start) * sizeof(double))
        band.offsets = <intp*> band.reserve((stop - start) * sizeof(intp)) - start
        for i in range(start, stop):
            band.offsets[i] = (i - start) * (n - start) - start
        return band

    def first_row(self):
        cdef cnp.npy_intp count = self.n - 1
        result = cnp.PyArray_EMPTY(1, &count, cnp.NPY_FLOAT64, 0)
        cdef double* out = <double*> cnp.PyArray_DATA(result)
        memmove(out, self.row(0, 1, self.n, out), count * sizeof(double))
        return result

    def pool_by_group(
        self, cnp.ndarray[intp] groups, cnp.ndarray[double] shares,
        cnp.ndarray[double, ndim=2, mode="c"] means, intp start, intp stop,
    ):
        """Check some rows, and add their pairs to each end's mean distance to the other's group."""
        cdef Arena memory = Arena()
        cdef double* buffer = memory.doubles(self.n, 0)
        cdef double* own = memory.doubles(4 * len(means), 0)  # four, or each sum would wait
        cdef const double* row
        cdef intp i, j, count
        with nogil:
            for i in range(start, min(stop, self.n - 1)):
                row, count = self.row(i, i + 1, self.n, buffer), self.n - i - 1
                self.check_entries(row, count)
                pool_row(Linkage.AVERAGE, &means[groups[i], i + 1], row, shares[i], count)
                for j in range(i + 1, self.n):
                    own[4 * groups[j] + (j & 3)] += shares[j] * row[j - i - 1]
                for j in range(4 * means.shape[0]):
                    means[j >> 2, i] += own[j]
                    own[j] = 0

    def expect(self, double smallest, double largest, bint allows_infinity):
        """From now on, a pass that meets a non-zero entry outside this range sets `is_suspect`."""
        self.smallest, self.largest, self.allows_infinity = smallest, largest, allows_infinity
        self.is_suspect = False

    def check(self, intp start, intp stop, intp worker):
        """Look over some rows, for a route that makes no pass of its own."""
        cdef Arena memory = Arena() if self.is_float32 else None
        cdef double* buffer = memory.doubles(self.n, 0) if self.is_float32 else NULL
        cdef bint is_one_run = not self.is_float32 and cnp.PyArray_NDIM(self.array) == 1
        cdef intp i, first
        with nogil:
            if is_one_run and start < stop:
                first = self.offsets[start] + start + 1
                self.check_entries(
                    <double*> self.data + first, self.offsets[stop - 1] + self.n - first
                )
            else:
                for i in range(start, stop):
                    self.check_entries(self.row(i, i + 1, self.n, buffer), self.n - i - 1)

    def weigh(self, Linkage linkage, cnp.ndarray sizes, intp start, intp stop, intp worker):
        """Turn some rows of distances between points into those of points of these sizes."""
        cdef const double* weights = <double*> cnp.PyArray_DATA(sizes)
        cdef Arena memory = Arena()
        cdef Place* others = <Place*> memory.reserve(self.n * sizeof(Place))
        with nogil:
            if self.is_float32:
                _weigh(<float*> self.data, self, linkage, weights, start, stop, others)
            else:
                _weigh(<double*> self.data, self, linkage, weights, start, stop, others)

    def asymmetry(self, intp start, intp stop, intp worker):
        """The largest |d(i, j) - d(j, i)| in some rows of a square matrix; inf for a NaN."""
        cdef double worst
        with nogil:
            if self.is_float32:
                worst = _asymmetry(<float*> self.data, self.n, start, stop)
            else:
                worst = _asymmetry(<double*> self.data, self.n, start, stop)
        return worst

    cdef void check_entries(self, const double* values, intp count) noexcept nogil:
        if not row_kernels.is_within(
            values, count, self.smallest, self.largest, self.allows_infinity
        ):
            self.is_suspect = True

    cdef const double* row(self, intp i, intp start, intp stop, double* buffer) noexcept nogil:
        """Entries `start` to `stop` of row `i`, right of the diagonal: in place, or in `buffer`."""
        if not self.is_float32:
            return <double*> self.data + self.offsets[i] + start
        row_kernels.widen(<float*> self.data + self.offsets[i] + start, buffer, stop - start)
        return buffer

    cdef void prefetch_row(self, intp i, intp first, intp last) noexcept nogil:
        """For a run that is too short for the processor to notice."""
        cdef intp item_size = 4 if self.is_float32 else 8, line
        cdef const char* start = <char*> self.data + (self.offsets[i] + first) * item_size
        for line in range((last - first) * item_size // 64 + 1):
            prefetch(start + 64 * line)

    cdef void gather_column(
        self, intp j, const Place* places, intp count, bint squared, double* out
    ) noexcept nogil:
        """Copy the distances from `j` to some items before it."""
        if self.is_float32:
            _gather_column(<float*> self.data + j, self, places, count, squared, out)
        else:
            _gather_column(<double*> self.data + j, self, places, count, squared, out)

    cdef void gather_row(
        self, intp i, const Place* places, intp count, bint squared, double* out
    ) noexcept nogil:
        """Copy the distances from `i` to some items after it."""
        if self.is_float32:
            _gather_row(<float*> self.data + self.offsets[i], places, count, squared, out)
        else:
            _gather_row(<double*> self.data + self.offsets[i], places, count, squared, out)

    cdef void scatter(
        self, intp i, const Place* places, intp count, bint squared, const double* values
    ) noexcept nogil:
        """The reverse of both gathers."""
        if self.is_float32:
            _scatter(<float*> self.data, self, i, places, count, squared, values)
        else:
            _scatter(<double*> self.data, self, i, places, count, squared, values)

    cdef void mirror(self, bint squared, double* out, intp stride) noexcept nogil:
        """Copy both triangles to a square whose diagonal and padding are never nearest."""
        cdef intp n = self.n, i, j, band, lane
        cdef const double* row
        cdef double* target
        for band in range(0, n, 8):
            for i in range(band, min(band + 8, n)):
                target = out + i * stride
                row = self.row(i, i + 1, n, target + i + 1)
                row_kernels.copy_row(row, target + i + 1, n - i - 1, squared)
                for j in range(band, i):
                    target[j] = out[j * stride + i]
                target[i] = nobody().distance
                set_all(target + n, round_up(n, 8) - n, nobody().distance)
            # Eight rows at a time fill whole cache lines of the other triangle.
            row = out + band * stride
            for j in range(band + 8, n):
                target = out + j * stride + band
                prefetch(target + 16 * stride)
                for lane in range(8):
                    target[lane] = row[lane * stride + j]

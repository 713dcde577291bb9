"""The upper triangle of a distance matrix, condensed or square, in float64 or float32."""

cimport numpy as cnp
from cython cimport floating
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, fabs, sqrt

from .basics cimport intp, prefetch
from .dispatch cimport row_loops
from .workspace cimport Workspace

cnp.import_array()

cdef enum:
    AHEAD = 96       # cache misses to keep in flight down a column
    CACHED = 1 << 10  # up to this many rows, a matrix is near enough to need no prefetch
    TILE = 64


cdef inline void _gather(
    const floating* data, const intp* offsets, intp i, const intp* others, const intp* places,
    intp count, bint squared, bint is_far, double* out,
) noexcept nogil:
    cdef intp t, above = count_below(others, count, i)
    cdef intp prefetched = max(above - AHEAD, 0) if is_far else 0
    cdef const floating* column = data + i
    cdef const floating* row = data + offsets[i]
    cdef double value
    for t in range(prefetched):
        prefetch(column + offsets[others[t + AHEAD]])
        value = column[offsets[others[t]]]
        out[places[t] if places else t] = value * value if squared else value
    for t in range(prefetched, above):
        value = column[offsets[others[t]]]
        out[places[t] if places else t] = value * value if squared else value
    for t in range(above + (above < count and others[above] == i), count):
        value = row[others[t]]
        out[places[t] if places else t] = value * value if squared else value


cdef inline void _gather_each_way(
    const floating* data, const intp* offsets, intp i, const intp* others, const intp* places,
    intp count, bint squared, bint is_far, double* out,
) noexcept nogil:
    if places == NULL:
        _gather(data, offsets, i, others, NULL, count, False, is_far, out)
    elif squared:
        _gather(data, offsets, i, others, places, count, True, is_far, out)
    else:
        _gather(data, offsets, i, others, places, count, False, is_far, out)


cdef inline void _scatter(
    floating* data, Matrix matrix, intp i, const intp* others, const intp* places, intp count,
    bint squared, const double* values,
) noexcept nogil:
    cdef intp t
    cdef double value
    for t in range(count):
        prefetch(data + position(matrix, i, others[min(t + AHEAD, count - 1)]))
        value = values[places[t]]
        data[position(matrix, i, others[t])] = <floating> (sqrt(value) if squared else value)


cdef inline double _asymmetry(
    const floating* data, intp size, intp start, intp stop
) noexcept nogil:
    cdef intp i, j, tile
    cdef double upper, lower, gap, worst = 0
    for tile in range(start // TILE, (size + TILE - 1) // TILE):
        for j in range(min((tile + 1) * TILE, size), min((tile + 2) * TILE, size)):
            for i in range((stop - start) // 8 + 1):
                prefetch(data + j * size + start + 8 * i)
        for i in range(start, stop):
            for j in range(tile * TILE, min((tile + 1) * TILE, size)):
                upper, lower = data[i * size + j], data[j * size + i]
                if upper != lower:
                    gap = fabs(upper - lower)
                    worst = max(gap if gap == gap else INFINITY, worst)
    return worst


cdef class Matrix(Workspace):
    """Wraps an aligned, C-contiguous array. Only a scratch matrix is ever written to."""

    def __init__(self, cnp.ndarray array not None, intp size, bint is_scratch):
        cdef intp i
        cdef bint is_square = cnp.PyArray_NDIM(array) == 2
        self.is_float32 = cnp.PyArray_TYPE(array) == cnp.NPY_FLOAT32
        if not (
            (self.is_float32 or cnp.PyArray_TYPE(array) == cnp.NPY_FLOAT64)
            and (cnp.PyArray_ISCARRAY(array) if is_scratch else cnp.PyArray_ISCARRAY_RO(array))
            and cnp.PyArray_SIZE(array) == (size * size if is_square else size * (size - 1) // 2)
        ):
            raise ValueError("the array does not hold a matrix of this size in native layout")
        self.array = array
        self.size = size
        self.is_scratch = is_scratch
        self.data = cnp.PyArray_DATA(array)
        self.largest, self.allows_infinity = DBL_MAX, True
        self.offsets = <intp*> self.reserve(size * sizeof(intp))
        for i in range(size):
            self.offsets[i] = i * size - (0 if is_square else (i + 1) * (i + 2) // 2)

    def expect(self, double smallest, double largest, bint allows_infinity):
        """From now on, a pass that meets a non-zero entry outside this range sets `is_suspect`."""
        self.smallest, self.largest, self.allows_infinity = smallest, largest, allows_infinity
        self.is_suspect = False

    def check(self, intp start, intp stop, intp worker):
        """Look over some rows, for a route that makes no pass of its own."""
        cdef Workspace memory = Workspace() if self.is_float32 else None
        cdef double* spare = memory.doubles(self.size, 0) if self.is_float32 else NULL
        cdef bint is_one_run = not self.is_float32 and cnp.PyArray_NDIM(self.array) == 1
        cdef intp i, first
        with nogil:
            if is_one_run and start < stop:
                first = self.offsets[start] + start + 1
                self.check_entries(
                    <double*> self.data + first, self.offsets[stop - 1] + self.size - first
                )
            else:
                for i in range(start, stop):
                    self.check_entries(self.row(i, i + 1, self.size, spare), self.size - i - 1)

    def asymmetry(self, intp start, intp stop, intp worker):
        """The largest gap between some rows of a square matrix and its columns; inf for a NaN."""
        cdef double worst
        with nogil:
            if self.is_float32:
                worst = _asymmetry(<float*> self.data, self.size, start, stop)
            else:
                worst = _asymmetry(<double*> self.data, self.size, start, stop)
        return worst

    cdef void check_entries(self, const double* values, intp count) noexcept nogil:
        if not row_loops.is_within(
            values, count, self.smallest, self.largest, self.allows_infinity
        ):
            self.is_suspect = True

    cdef const double* row(self, intp i, intp start, intp stop, double* spare) noexcept nogil:
        """Entries `start` to `stop` of row `i`, right of the diagonal: in place, or in `spare`."""
        if not self.is_float32:
            return <double*> self.data + self.offsets[i] + start
        row_loops.widen(<float*> self.data + self.offsets[i] + start, spare, stop - start)
        return spare

    cdef void gather(
        self, intp i, const intp* others, const intp* places, intp count, bint squared, double* out
    ) noexcept nogil:
        """Set `out[places[t]]` to the distance from `i` to `others[t]`, which ascend.

        `i` itself is skipped. Without `places`, `out[t]` is set, and never squared.
        """
        cdef bint is_far = self.size > CACHED
        if self.is_float32:
            _gather_each_way(
                <float*> self.data, self.offsets, i, others, places, count, squared, is_far, out
            )
        else:
            _gather_each_way(
                <double*> self.data, self.offsets, i, others, places, count, squared, is_far, out
            )

    cdef void scatter(
        self, intp i, const intp* others, const intp* places, intp count, bint squared,
        const double* values,
    ) noexcept nogil:
        """The reverse of `gather`. `i` must not be among `others`."""
        if self.is_float32:
            _scatter(<float*> self.data, self, i, others, places, count, squared, values)
        else:
            _scatter(<double*> self.data, self, i, others, places, count, squared, values)

"""The user's rows as float64 points, converted one at a time so that nothing is copied whole."""

import functools

import numpy as np

cimport numpy as cnp
from libc.string cimport memcpy

from ..base.interrupts cimport poll_signals
from ..formulas.metrics cimport Formula, Term, adjusted
from ..simd.dispatch cimport metric_kernels

cnp.import_array()

cdef enum:
    ENTRIES_PER_POLL = 1 << 22
    ENTRIES_PER_TASK = 1 << 19

cdef enum Statistic:
    LOWEST
    HIGHEST
    TOTAL
    SQUARED_LENGTH

cdef dict KINDS = {
    np.dtype(np.float64): Kind.FLOAT64,
    np.dtype(np.float32): Kind.FLOAT32,
    np.dtype(np.float16): Kind.FLOAT16,
    np.dtype(np.uint8): Kind.BYTE,
    np.dtype(np.bool_): Kind.TRUTH,
    np.dtype(np.int8): Kind.SIGNED_BYTE,
}


cpdef bint is_bfloat16(dtype):
    """Whether it is the type of ml_dtypes, which is not imported here."""
    return dtype.type.__name__ == "bfloat16"


def reads_dtype(dtype):
    return dtype in KINDS or (is_bfloat16(dtype) and dtype.isnative)


def has_whole_rows(cnp.ndarray array):
    """Whether each row is one aligned run of memory."""
    cdef intp last = cnp.PyArray_NDIM(array) - 1
    return cnp.PyArray_ISALIGNED(array) and (
        array.shape[last] < 2 or array.strides[last] == cnp.PyArray_ITEMSIZE(array)
    )


cdef class Points(Arena):
    """`values` is an array or a canonical CSR matrix. Packed bits pass as float64."""

    def __init__(self, values):
        self.values = array = values
        self.count, self.features = values.shape
        self.is_sparse = not isinstance(values, cnp.ndarray)
        if self.is_sparse:
            array = values.data
            self.buffers.append(array)
            self.starts = <intp*> self.hold(np.ascontiguousarray(values.indptr, np.intp))
            self.columns = <int32_t*> self.hold(np.ascontiguousarray(values.indices, np.int32))
        if not has_whole_rows(array):
            raise ValueError("the kernels take rows that are contiguous and aligned")
        self.kind = KINDS.get(array.dtype, Kind.BFLOAT16)
        if self.kind == Kind.BFLOAT16 and not reads_dtype(array.dtype):
            raise TypeError(f"the kernels do not read {array.dtype}")
        self.data, self.stride = cnp.PyArray_BYTES(array), cnp.PyArray_STRIDE(array, 0)
        self.is_plain = self.kind == Kind.FLOAT64 and not self.is_sparse
        self.item_size = array.itemsize
        self.lines = 0 if self.is_sparse else min(self.features * array.itemsize // 64 + 1, 128)

    def __len__(self):
        return self.count

    def __reduce__(self):
        return Points, (self.values,), (self.adjustments, self.picks)

    def __setstate__(self, state):
        self.view_through(state[0], state[1])

    def take(self, rows):
        """Some of the points, without a copy of their values."""
        picks = np.array(rows, np.intp) if self.picks is None else self.picks[rows]
        return self._like(self.adjustments, picks)

    def adjust(self, *, factor=None, origin=None, mean=None, divisor=None):
        """The points as ((x * factor - origin) - mean) / divisor. Each may be by point."""
        if self.adjustments is None:
            adjustments = np.empty((self.values.shape[0], 4))
            adjustments[:] = 1, 0, 0, 1
        else:
            adjustments = self.adjustments.copy()
        for column, setting in enumerate((factor, origin, mean, divisor)):
            if setting is not None:
                adjustments[slice(None) if self.picks is None else self.picks, column] = setting
        return self._like(adjustments, self.picks)

    cdef Points _like(self, adjustments, picks):
        cdef Points other = Points.__new__(Points)
        other.buffers += self.buffers
        other.values, other.count, other.features = self.values, self.count, self.features
        other.is_sparse, other.is_plain = self.is_sparse, self.is_plain
        other.kind, other.data, other.stride = self.kind, self.data, self.stride
        other.starts, other.columns, other.lines = self.starts, self.columns, self.lines
        other.item_size = self.item_size
        other.view_through(adjustments, picks)
        return other

    cdef void view_through(self, adjustments, picks):
        self.adjustments, self.picks = adjustments, picks
        if picks is not None:
            self.count, self.pick = len(picks), <intp*> cnp.PyArray_DATA(picks)
        if adjustments is not None:
            self.is_plain, self.adjustment = False, <Adjustment*> cnp.PyArray_DATA(adjustments)

    cdef Stored stored(self, intp i, double* buffer) noexcept nogil:
        if not self.is_sparse:
            return Stored(row_of(self, i, buffer), NULL, self.features, 0)
        cdef intp source = source_of(self, i), start = self.starts[source]
        cdef intp count = self.starts[source + 1] - start
        cdef const Adjustment* by = self.adjustment + source if self.adjustment else NULL
        metric_kernels.convert(self.kind, self.data + start * self.stride, by, buffer, count)
        return Stored(buffer, self.columns + start, count, adjusted(by, 0) if by else 0)

    cdef double* convert(self, intp i, double* buffer) noexcept nogil:
        cdef Stored row
        cdef intp k, column, end = self.features
        if not self.is_sparse:
            return self.convert_part(i, 0, end, buffer)
        row = self.stored(i, buffer)
        for k in range(row.count - 1, -2, -1):  # backwards, so that the row spreads in place
            for column in range(row.columns[k] + 1 if k >= 0 else 0, end):
                buffer[column] = row.fill
            if k >= 0:
                end = row.columns[k]
                buffer[end] = buffer[k]
        return buffer

    cdef double* convert_part(
        self, intp i, intp skipped, intp count, double* buffer
    ) noexcept nogil:
        metric_kernels.convert(
            self.kind, address_of(self, i) + skipped * self.item_size,
            self.adjustment + source_of(self, i) if self.adjustment else NULL, buffer, count,
        )
        return buffer

    def dense(self):
        """A C-contiguous float64 array, which may be the user's own."""
        if self.is_plain and self.picks is None:
            return np.ascontiguousarray(self.values)
        result = np.empty((self.count, self.features))
        cdef double* out = <double*> cnp.PyArray_DATA(result)
        cdef intp i
        with nogil:
            for i in range(self.count):
                self.convert(i, out + i * self.features)
        return result

    def lowest(self, threads=None):
        return _by_row(self, LOWEST, None, threads)

    def highest(self):
        return _by_row(self, HIGHEST, None, None)

    def totals(self, threads=None):
        return _by_row(self, TOTAL, None, threads)

    def squared_lengths(self, centre=None, threads=None):
        """A centre makes sparse rows dense, one at a time."""
        return _by_row(self, SQUARED_LENGTH, centre, threads)


cdef object _by_row(Points points, Statistic statistic, centre, threads):
    cdef intp step = ENTRIES_PER_TASK // (points.features + 8) + 16
    result = np.empty(points.count)
    if threads is None or points.count <= step or (points.is_sparse and centre is None):
        _some_rows(points, statistic, centre, result, 0, points.count, 0)
    else:
        task = functools.partial(_some_rows, points, statistic, centre, result)
        threads.split(task, points.count, step)
    return result


def _some_rows(
    Points points, Statistic statistic, centre, result, intp start, intp stop, intp worker
):
    cdef intp d = points.features, i, k, work = 0
    cdef Arena memory = Arena()
    cdef double* buffer = <double*> memory.reserve(d * sizeof(double))
    cdef double* base = memory.doubles(d, statistic == TOTAL)
    cdef Formula formula = Formula(d, NULL, 2, 1)
    cdef bint has_centre = centre is not None
    cdef Stored row
    cdef double value
    if has_centre:
        memcpy(base, cnp.PyArray_DATA(centre), d * sizeof(double))
    cdef double* out = <double*> cnp.PyArray_DATA(result)
    with nogil:
        for i in range(start, stop):
            if has_centre:
                row = Stored(row_of(points, i, buffer), NULL, d, 0)
            else:
                row = points.stored(i, buffer)
            formula.features = row.count
            if statistic == TOTAL:
                value = metric_kernels.sum_pair(Term.PRODUCT, &formula, row.values, base)
                value += (d - row.count) * row.fill
            elif statistic == SQUARED_LENGTH:
                value = metric_kernels.sum_pair(Term.SQUARED_DIFFERENCE, &formula, row.values, base)
                value += (d - row.count) * row.fill * row.fill
            else:
                value = row.fill if row.count < d else row.values[0]
                for k in range(row.count):
                    value = (
                        min(value, row.values[k]) if statistic == LOWEST
                        else max(value, row.values[k])
                    )
            out[i] = value
            poll_signals(&work, row.count + 8, ENTRIES_PER_POLL)

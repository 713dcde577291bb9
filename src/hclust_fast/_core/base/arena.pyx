"""Buffers that live exactly as long as the object that uses them."""

cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize

from .types cimport round_up, set_all

cnp.import_array()

cdef extern from *:
    enum: IS_CHECKED  # see meson.options

cdef enum:
    CACHE_LINE = 64
    SLAB = 12 << 10  # small buffers share one allocation, which a call on 100 points notices
    LARGE = 1 << 20


cdef class Arena:
    def __cinit__(self):
        self.buffers = []

    cdef void* reserve(self, intp nbytes) except NULL:
        """`nbytes` bytes, not cleared, that start on a cache line."""
        cdef cnp.npy_intp exact = nbytes
        if IS_CHECKED:
            return self.hold(cnp.PyArray_EMPTY(1, &exact, cnp.NPY_UINT8, 0))
        nbytes = round_up(nbytes + 1, CACHE_LINE)
        cdef cnp.npy_intp padded = max(nbytes, <intp> SLAB) + CACHE_LINE
        cdef char* start
        if nbytes > self.slab_left:
            if nbytes < LARGE:
                owner = PyBytes_FromStringAndSize(NULL, padded)
                start = PyBytes_AS_STRING(owner)
            else:
                # NumPy takes longer to allocate, but asks for huge pages.
                owner = cnp.PyArray_EMPTY(1, &padded, cnp.NPY_UINT8, 0)
                start = cnp.PyArray_BYTES(owner)
            self.buffers.append(owner)
            self.slab, self.slab_left = start + (-<size_t> start) % CACHE_LINE, padded - CACHE_LINE
        self.slab += nbytes
        self.slab_left -= nbytes
        return self.slab - nbytes

    cdef void* hold(self, array) except? NULL:
        """The data of a NumPy array, which then lives as long as the arena."""
        self.buffers.append(array)
        return cnp.PyArray_DATA(array)

    cdef double* doubles(self, intp count, double value) except NULL:
        return set_all(<double*> self.reserve(count * sizeof(double)), count, value)

    cdef intp* indices(self, intp count, intp value) except NULL:
        cdef intp* result = <intp*> self.reserve(count * sizeof(intp))
        cdef intp i
        for i in range(count):
            result[i] = value
        return result

    cdef intp* picked(self, const intp* values, rows) except NULL:
        cdef cnp.ndarray[intp] places = rows
        cdef intp* result = <intp*> self.reserve(len(places) * sizeof(intp))
        cdef intp i
        for i in range(len(places)):
            result[i] = values[places[i]]
        return result

    cdef intp* sequence(self, intp count) except NULL:
        """0, 1, 2 and so on."""
        cdef intp* result = <intp*> self.reserve(count * sizeof(intp))
        cdef intp i
        for i in range(count):
            result[i] = i
        return result

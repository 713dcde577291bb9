from .types cimport intp


cdef class Arena:
    cdef list buffers
    cdef char* slab
    cdef intp slab_left
    cdef void* reserve(self, intp nbytes) except NULL
    cdef void* hold(self, array) except? NULL
    cdef double* doubles(self, intp count, double value) except NULL
    cdef intp* indices(self, intp count, intp value) except NULL
    cdef intp* picked(self, const intp* values, rows) except NULL
    cdef intp* sequence(self, intp count) except NULL

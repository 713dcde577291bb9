from cpython.exc cimport PyErr_CheckSignals

from .basics cimport intp


cdef class Workspace:
    cdef list buffers
    cdef char* slab
    cdef intp slab_left
    cdef void* reserve(self, intp size) except NULL
    cdef double* doubles(self, intp count, double value) except NULL
    cdef intp* indices(self, intp count, intp value) except NULL
    cdef intp* sequence(self, intp count) except NULL


cdef inline int allow_interrupt(intp* work, intp more) except -1 nogil:
    """Count steps of a few nanoseconds each, and let Ctrl-C land when enough have passed."""
    work[0] += more
    if work[0] > 1 << 24:
        work[0] = 0
        with gil:
            PyErr_CheckSignals()
    return 0

# Lets Ctrl-C land in a loop that runs without the GIL.

from cpython.exc cimport PyErr_CheckSignals

from .types cimport intp


cdef inline bint poll_signals(intp* work, intp more, intp period) except -1 nogil:
    """Add to a count of work. Once it passes `period`, run the signal handlers and give True."""
    work[0] += more
    if work[0] <= period:
        return False
    work[0] = 0
    with gil:
        PyErr_CheckSignals()
    return True

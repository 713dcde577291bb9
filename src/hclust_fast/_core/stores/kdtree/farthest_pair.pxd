from .basics cimport Neighbour, intp
from .bench cimport Bench


cdef double farthest(
    Bench* bench, Neighbour* a, intp count_a, Neighbour* b, intp count_b, double known,
    double enough,
) noexcept nogil

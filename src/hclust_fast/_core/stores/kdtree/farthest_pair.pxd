from ...base.types cimport Neighbour, intp
from .member_scratch cimport Bench


cdef double farthest(
    Bench* bench, Neighbour* a, intp count_a, Neighbour* b, intp count_b, double known,
    double enough,
) noexcept nogil

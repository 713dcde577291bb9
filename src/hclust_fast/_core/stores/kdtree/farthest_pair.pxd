from ...base.types cimport Neighbour, intp
from .member_scratch cimport MemberScratch


cdef double farthest(
    MemberScratch* scratch, Neighbour* a, intp count_a, Neighbour* b, intp count_b, double known,
    double enough,
) noexcept nogil
cdef intp move_inner_to_front(const double* rows, Neighbour* members, intp count) noexcept nogil

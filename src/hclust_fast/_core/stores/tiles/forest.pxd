from ...base.arena cimport Arena
from ...base.types cimport Neighbour, intp, neighbour


cdef class Forest(Arena):
    cdef intp n, count, capacity
    cdef Neighbour* edges  # each with both of its ends in `index`
    cdef intp* parent

    cdef void prune(self) noexcept nogil
    cdef void keep_in_order(self, Neighbour* edges, intp count) noexcept nogil
    cdef object named(self, const intp* names)


cdef inline void add_edge(Forest forest, intp a, intp b, double length) noexcept nogil:
    forest.edges[forest.count] = neighbour(length, a << 32 | b)
    forest.count += 1
    if forest.count == forest.capacity:
        forest.prune()

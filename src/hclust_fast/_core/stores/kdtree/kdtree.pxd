from ...base.types cimport intp
from ...formulas.metrics cimport Term
from ...simd.kdtree_layout cimport MOST_LEVELS, Search, Tag, Tree
from ...base.arena cimport Workspace


cdef class KdTree(Workspace):
    cdef Tree tree
    cdef intp widths[MOST_LEVELS]
    cdef const double* centres
    cdef const double* lows
    cdef const intp* order
    cdef intp* removed     # by leaf
    cdef Search* searches  # one for each worker

    cdef int plant(self, centres, lows, order, Term term, Tag tag, team) except -1
    cdef void summarise_tags(self, intp level) noexcept nogil
    cdef void summarise(self, intp level, intp child) noexcept nogil
    cdef void cover(self, intp item) noexcept nogil
    cdef void remove(self, intp item) noexcept nogil
    cdef void lower_lightness(self, intp item, double lightness) noexcept nogil
    cdef double probe(self) noexcept nogil


cdef inline Search* search_of(KdTree tree, intp worker) noexcept nogil:
    return tree.searches + 4 * worker  # apart, so that workers share no cache line

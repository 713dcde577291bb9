from ...base.types cimport intp
from ...formulas.metrics cimport Term
from ...simd.kdtree_layout cimport MOST_DEPTHS, Search, Tag, KdLayout
from ...base.arena cimport Arena


cdef class KdTree(Arena):
    cdef KdLayout tree
    cdef intp widths[MOST_DEPTHS]
    cdef const double* centres
    cdef const double* lows
    cdef const intp* order
    cdef intp* removed     # by leaf
    cdef Search* searches  # one for each worker

    cdef int plant(self, centres, lows, order, Term term, Tag tag, threads) except -1
    cdef void summarise_tags(self, intp depth) noexcept nogil
    cdef void summarise(self, intp depth, intp child) noexcept nogil
    cdef void cover(self, intp item) noexcept nogil
    cdef void remove(self, intp item) noexcept nogil
    cdef void lower_inverse_size(self, intp item, double inverse_size) noexcept nogil
    cdef double probe(self) noexcept nogil


cdef inline Search* search_of(KdTree tree, intp worker) noexcept nogil:
    return tree.searches + 4 * worker  # apart, so that workers share no cache line

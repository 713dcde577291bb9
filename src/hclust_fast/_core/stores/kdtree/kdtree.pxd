from ...base.arena cimport Arena
from ...base.types cimport NOBODY, Neighbour, intp, neighbour
from ...simd.dispatch cimport kdtree_kernels
from ...simd.kdtree_layout cimport MOST_DEPTHS, KdLayout, Search


cdef class KdTree(Arena):
    cdef KdLayout tree
    cdef intp widths[MOST_DEPTHS]
    cdef const double* centres
    cdef const double* lows
    cdef const intp* order
    cdef Search* searches  # one for each worker
    cdef object threads
    cdef intp workers
    cdef double stake, per_merge, most_steps
    cdef intp packets_from  # items of one leaf, which then search more quickly as a packet
    cdef bint is_deferred  # a change to an item only marks its leaf, until `refit`
    cdef char* is_marked   # by leaf

    cdef int refit(self) except -1
    cdef int fit_boxes(self, task) except -1
    cdef void fit_leaf(self, intp leaf) noexcept nogil
    cdef void fit_nodes(self, intp depth, intp start, intp stop) noexcept nogil
    cdef void summarise_tags(self, intp depth) noexcept nogil
    cdef void summarise(self, intp depth, intp child) noexcept nogil
    cdef void cover(self, intp item) noexcept nogil
    cdef void remove(self, intp item) noexcept nogil
    cdef void lower_inverse_size(self, intp item, double inverse_size) noexcept nogil
    cdef bint refill(self, intp merges) noexcept nogil
    cdef intp count_steps(self) noexcept nogil
    cdef double probe(self) noexcept nogil


cdef inline Search* search_of(KdTree tree, intp worker) noexcept nogil:
    return tree.searches + 4 * worker  # apart, so that workers share no cache line


cdef inline Neighbour nearest_within(
    KdTree index, intp worker, intp item, double bound
) noexcept nogil:
    """The item's nearest neighbour, or NOBODY and `bound` if none is nearer than that."""
    cdef Search* search = search_of(index, worker)
    search.item, search.best, search.found = item, neighbour(bound, NOBODY), NULL
    kdtree_kernels.search(&index.tree, search)
    return search.best

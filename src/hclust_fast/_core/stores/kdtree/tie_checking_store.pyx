"""A `CentreStore` that runs for as long as no tie could have gone another way.

1. Before each merge at height h, `has_rival` looks for a third cluster within h (1 + MARGIN) of
   either part.
2. If there is none, the parts are strictly each other's nearest. Under a reducible linkage no other
   merge changes that, so every valid order makes this merge.
3. If `merge` never meets a rival, there is thus only one dendrogram. MARGIN exceeds SciPy's
   rounding, so it is also SciPy's. Otherwise `is_spent` stops the algorithm.
"""

from libc.float cimport DBL_MIN
from libc.math cimport INFINITY

from ...base.types cimport NOBODY, intp
from ...simd.kdtree_layout cimport slot_of
from .centre_store cimport CentreStore
from .kdtree cimport nearest_within

cdef double MARGIN = 1e-9  # far more than SciPy's recurrence rounds by

NEAR_TIE = MARGIN


cdef class TieCheckingStore(CentreStore):
    cdef readonly bint met_tie

    def __init__(self, clusters, order, linkage, space, threads):
        super().__init__(clusters, order, linkage, space, threads)
        self.has_batches = False  # a merge searches

    cdef bint is_spent(self) noexcept nogil:
        return self.met_tie or CentreStore.is_spent(self)

    cdef void merge(self, intp a, intp b, double height) noexcept nogil:
        self.met_tie = self.met_tie or self.has_rival(a, b, height) or self.has_rival(b, a, height)
        CentreStore.merge(self, a, b, height)

    cdef bint has_rival(self, intp cluster, intp partner, double height) noexcept nogil:
        cdef double* slot = slot_of(&self.index.tree, partner)
        cdef double coordinate = slot[0], bound = height * (1 + MARGIN) + DBL_MIN
        slot[0] = INFINITY
        cdef intp rival = nearest_within(self.index, 0, cluster, bound).index
        slot[0] = coordinate
        return rival != NOBODY

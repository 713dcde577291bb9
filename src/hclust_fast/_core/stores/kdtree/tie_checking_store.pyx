"""The centres store for as long as no tie could have gone another way.

If each merged pair is strictly nearer than either part is to any third cluster, a reducible linkage
has only one tree. That tree is then also SciPy's.
"""

from libc.float cimport DBL_MIN
from libc.math cimport INFINITY

from ...base.types cimport NOBODY, intp, neighbour
from .centre_store cimport CentreStore
from ...simd.dispatch cimport kdtree_kernels
from .kdtree cimport search_of
from ...simd.kdtree_layout cimport Search, slot_of

cdef double MARGIN = 1e-9  # far more than SciPy's recurrence rounds by

NEAR_TIE = MARGIN


cdef class TieCheckingStore(CentreStore):
    cdef readonly bint met_tie

    cdef bint is_spent(self) noexcept nogil:
        return self.met_tie or CentreStore.is_spent(self)

    cdef void merge(self, intp a, intp b, double height) noexcept nogil:
        self.met_tie = self.met_tie or self.has_rival(a, b, height) or self.has_rival(b, a, height)
        CentreStore.merge(self, a, b, height)

    cdef bint has_rival(self, intp cluster, intp partner, double height) noexcept nogil:
        cdef Search* search = search_of(self.index, 0)
        cdef double* slot = slot_of(&self.index.tree, partner)
        cdef double coordinate = slot[0]
        slot[0] = INFINITY
        search.item, search.found = cluster, NULL
        search.best = neighbour(height * (1 + MARGIN) + DBL_MIN, NOBODY)
        kdtree_kernels.search(&self.index.tree, search)
        slot[0] = coordinate
        return search.best.index != NOBODY

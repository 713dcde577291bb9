"""A `ListStore` of clusters that are known by their centres.

Its distances are squared, as `AnchoredCentres.distance` defines them, and the filter gives lower
bounds on them.
"""

from ...base.types cimport intp
from ..anchored_centres cimport CentreScratch
from .bounds cimport FilterBounds
from .list_store cimport ListStore
from .neighbour_lists cimport NeighbourLists


cdef class CentreListStore(ListStore):
    cdef FilterBounds bounds
    cdef CentreScratch** scratches  # by worker

    def __init__(self, FilterBounds bounds, NeighbourLists lists, intp most_fresh, intp workers):
        super().__init__(bounds.partition, lists, most_fresh, workers)
        self.bounds, self.query_cost = bounds, 256 + 2 * bounds.features
        self.scratches = <CentreScratch**> self.reserve(workers * sizeof(CentreScratch*))
        cdef intp worker
        for worker in range(workers):
            self.scratches[worker] = <CentreScratch*> self.reserve(sizeof(CentreScratch))
            self.scratches[worker][0] = bounds.centres.scratch(self)

    cdef double distance(self, intp a, intp b, intp worker) noexcept nogil:
        return self.bounds.centres.distance(a, b, self.scratches[worker])

    cdef double lower_bound(self, intp a, intp b) noexcept nogil:
        return self.bounds.lower_bound(a, b) if self.bounds.keeps_rows else self.distance(a, b, 0)

    cdef void join(self, intp a, intp b, double height) noexcept nogil:
        self.bounds.merge(a, b, self.scratches[0])

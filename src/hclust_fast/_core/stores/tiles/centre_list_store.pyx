"""Lists of neighbours over clusters that are known by their centres. Distances are squared."""

from ..anchored_centres cimport AnchoredCentres, Desk
from ...base.types cimport intp
from .list_store cimport ListStore
from .neighbour_lists cimport Lists
from .bounds cimport Sieve


cdef class CentreListStore(ListStore):
    cdef Sieve sieve
    cdef AnchoredCentres centres
    cdef Desk** desks  # by worker

    def __init__(self, Sieve sieve, Lists lists, intp most_fresh, intp workers):
        super().__init__(sieve.partition, lists, most_fresh, workers)
        self.sieve, self.centres, self.query_cost = sieve, sieve.centres, 256 + 2 * sieve.features
        self.desks = <Desk**> self.reserve(workers * sizeof(Desk*))
        cdef intp worker
        for worker in range(workers):
            self.desks[worker] = <Desk*> self.reserve(sizeof(Desk))
            self.desks[worker][0] = self.centres.desk(self)

    cdef double distance(self, intp a, intp b, intp worker) noexcept nogil:
        return self.centres.distance(a, b, self.desks[worker])

    cdef double lower_bound(self, intp a, intp b) noexcept nogil:
        return self.sieve.lower_bound(a, b) if self.sieve.kept_rows else self.distance(a, b, 0)

    cdef void join(self, intp a, intp b, double height) noexcept nogil:
        self.sieve.merge(a, b, self.desks[0])

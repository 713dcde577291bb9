from ..base.arena cimport Arena
from ..base.types cimport intp, prefetch
from ..distances.points cimport Points, prefetch_point
from ..simd.filter_layout cimport Centre
from .partition cimport Partition

cdef struct CentreScratch:  # one thread's buffers, which remember the last cluster asked about
    double* rows
    intp node
    Centre centre


cdef class AnchoredCentres(Arena):
    cdef Points points
    cdef Partition partition
    cdef intp features, stored_from, free_count
    cdef const double* zeros
    cdef double* offsets
    cdef intp* slot_of
    cdef intp* free_slots

    cdef CentreScratch scratch(self, Arena memory) except *
    cdef Centre centre(self, intp cluster, CentreScratch* scratch) noexcept nogil
    cdef Centre load(self, intp cluster, double* rows) noexcept nogil
    cdef double squared_distance(self, intp a, intp b, CentreScratch* scratch) noexcept nogil
    cdef double distance(self, intp a, intp b, CentreScratch* scratch) noexcept nogil
    cdef void merge(self, intp a, intp b, CentreScratch* scratch) noexcept nogil


cdef inline void prefetch_names(AnchoredCentres centres, intp cluster) noexcept nogil:
    """The first of two steps, each of which starts the loads that the next one needs."""
    prefetch(centres.partition.clusters + cluster)
    prefetch(centres.partition.node_of + cluster)
    prefetch(centres.partition.nodes + cluster)
    prefetch(centres.slot_of + cluster)
    prefetch_point(centres.points, cluster)


cdef inline void prefetch_centre(AnchoredCentres centres, intp cluster) noexcept nogil:
    prefetch(centres.partition.nodes + centres.partition.node_of[cluster])
    prefetch(centres.offsets + centres.slot_of[cluster] * centres.features)

from ...base.arena cimport Arena
from ...base.types cimport intp
from ..anchored_centres cimport AnchoredCentres, CentreScratch
from ..partition cimport Partition

cdef struct Summary:  # of a cluster, in the filter's units
    float length  # squared
    float term, sketch_term  # what it adds to the lower bounds of its pairs; infinite once merged
    float inverse_size


cdef class FilterBounds(Arena):
    cdef readonly AnchoredCentres centres
    cdef readonly Partition partition
    cdef readonly intp features, sketch_features
    cdef intp stride, sketch_stride
    cdef const double* middle
    cdef double scale, unscale, slack, sketch_slack
    cdef readonly object rows  # by cluster, or None
    cdef float* kept_rows
    cdef Summary* summaries
    cdef float* sketches
    cdef float* basis_panels
    cdef intp sketched_nodes

    cdef Summary narrow(self, intp cluster, CentreScratch* scratch, float* out) noexcept nogil
    cdef void merge(self, intp a, intp b, CentreScratch* scratch) noexcept nogil
    cdef double lower_bound(self, intp a, intp b) noexcept nogil
    cdef void sketch_band(self, const intp* clusters, intp count) noexcept nogil

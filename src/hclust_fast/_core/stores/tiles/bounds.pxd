from libc.stdint cimport int32_t

from ...base.arena cimport Arena
from ...base.types cimport intp
from ..anchored_centres cimport AnchoredCentres, CentreScratch
from ..partition cimport Partition

cdef struct Summary:  # of a cluster, in the filter's units
    float length  # squared
    float term, sketch_term  # what it adds to the lower bounds of its pairs; infinite once merged
    float inverse_size
    float step          # of its whole numbers
    int32_t correction  # to their products with a panel


cdef class FilterBounds(Arena):
    cdef readonly AnchoredCentres centres
    cdef readonly Partition partition
    cdef readonly intp features
    cdef intp stride, sketch_features, sketch_stride
    cdef const double* middle
    cdef double unscale, slack, sketch_slack, trade
    cdef bint is_integer  # the sketches are whole numbers, four to a float
    cdef readonly double scale
    cdef readonly bint keeps_rows
    cdef float* kept_rows
    cdef Summary* summaries
    cdef float* sketches
    cdef float* basis_panels
    cdef intp sketched_nodes, directions

    cdef Summary narrow(self, intp cluster, CentreScratch* scratch, float* out) noexcept nogil
    cdef void merge(self, intp a, intp b, CentreScratch* scratch) noexcept nogil
    cdef double lower_bound(self, intp a, intp b) noexcept nogil
    cdef void sketch_band(
        self, const intp* clusters, intp count, CentreScratch* scratch, float* buffer
    ) noexcept nogil
    cdef void project(self, const float** rows, float* out, intp stride) noexcept nogil
    cdef void round_sketch(self, intp cluster, const float* sketch, intp length) noexcept nogil

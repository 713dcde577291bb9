from ...base.arena cimport Arena
from ...base.types cimport intp
from ..anchored_centres cimport AnchoredCentres, CentreScratch
from ..partition cimport Partition

cdef enum:  # the forms of a row, from the coarsest to the finest
    SKETCH
    BYTES
    FLOATS
    FORMS

cdef struct Form:  # of all rows
    float* rows      # NULL if it is not kept
    intp stride, features  # in floats, of which one holds four whole numbers
    bint is_integer

cdef struct Summary:  # of a cluster, in the filter's units
    float length  # squared
    float inverse_size
    float loss    # what its term in BYTES allows for the rounding
    float terms[FORMS]  # what it adds to the lower bounds of its pairs; infinite once merged
    float steps[FORMS]  # of its whole numbers


cdef class FilterBounds(Arena):
    cdef readonly AnchoredCentres centres
    cdef readonly Partition partition
    cdef readonly intp features
    cdef intp stride
    cdef const double* middle
    cdef double unscale, sketch_slack, trade
    cdef readonly double scale, slack
    cdef readonly bint keeps_rows
    cdef Form forms[FORMS]
    cdef Summary* summaries
    cdef float* basis_panels
    cdef intp sketched_nodes, directions

    cdef Summary narrow(self, intp cluster, CentreScratch* scratch, float* out) noexcept nogil
    cdef void merge(self, intp a, intp b, CentreScratch* scratch) noexcept nogil
    cdef double lower_bound(self, intp a, intp b) noexcept nogil
    cdef void sketch_band(
        self, const intp* clusters, intp count, CentreScratch* scratch, float* buffer
    ) noexcept nogil
    cdef void project(self, const float** rows, float* out, intp stride) noexcept nogil
    cdef void round(self, int form, intp cluster, const float* row, intp length) noexcept nogil


cdef inline float* row_in(FilterBounds bounds, int form, intp cluster) noexcept nogil:
    return bounds.forms[form].rows + cluster * bounds.forms[form].stride

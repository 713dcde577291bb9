from .anchors cimport AnchoredCentres, Desk
from .basics cimport intp
from .filter_layout cimport Sift
from .lists cimport TileLists
from .partition cimport Partition
from .workspace cimport Workspace

cdef struct View:  # of a tile's clusters, whole or sketched
    const float** rows
    float* owns
    intp features


cdef class Sieve(Workspace):
    cdef readonly AnchoredCentres centres
    cdef Partition partition
    cdef readonly intp features
    cdef intp stride, sketch_features, sketch_stride
    cdef const double* middle
    cdef double scale, slack, sketch_slack
    cdef readonly object rows  # by cluster, or None
    cdef float* kept_rows
    cdef double* lengths       # squared, of the kept rows
    cdef float* sketches
    cdef float* basis_panels
    cdef intp* sketched_node

    cdef void update(self, intp cluster, Desk* desk) noexcept nogil
    cdef double own(self, intp cluster, double length, double slack) noexcept nogil
    cdef double lower_bound(self, intp a, intp b) noexcept nogil
    cdef double from_sum(self, double total, intp a, intp b) noexcept nogil
    cdef void sketch_band(self, const intp* clusters, intp count) noexcept nogil

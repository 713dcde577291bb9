# The tables through which the rest of the core reaches the vector kernels of one SIMD level.
# Each function is described where it is defined, in the file of the same name as its table.

from libc.stdint cimport int32_t, int64_t

from ..base.types cimport Neighbour, intp
from ..formulas.linkages cimport Linkage, pool
from ..formulas.metrics cimport Adjustment, Finish, Formula, Kind, Term
from .filter_layout cimport Centre, FilterTask, Rounding
from .kdtree_layout cimport KdLayout, Packet, Search

cdef enum:
    ROWS_AT_ONCE = 4

cdef struct PooledRow:
    const double* entries  # by column
    double inverse_size, share

cdef struct RowKernels:
    Neighbour (*nearest)(const double*, const intp*, intp, intp) noexcept nogil
    void (*merge_rows)(
        Linkage, const double*, double*, const double*, intp, double, double, double, double
    ) noexcept nogil
    bint (*is_within)(const double*, intp, double, double, bint) noexcept nogil
    double (*lower)(double*, const double*, intp) noexcept nogil
    intp (*first_up_to)(const double*, double) noexcept nogil
    void (*widen)(const float*, double*, intp) noexcept nogil
    void (*copy_row)(const double*, double*, intp, bint) noexcept nogil
    void (*keep_three_smallest)(const double*, int64_t*, int64_t*, int64_t*, intp) noexcept nogil
    Neighbour (*nearest_and_radius)(const double*, intp, intp, double*) noexcept nogil
    intp (*find_close)(const double*, const double*, double, intp, intp*) noexcept nogil
    intp (*find_and_check)(
        const double*, const double*, double, intp, intp*, double, double
    ) noexcept nogil
    void (*pool_rows)(
        Linkage, intp, double*, const PooledRow*, const double*, intp, intp
    ) noexcept nogil
    void (*finish_pools)(Linkage, double*, const double*, const double*, intp) noexcept nogil

cdef struct MetricKernels:
    intp panel_width
    void (*sum_terms)(
        Term, const Formula*, const double**, intp, const double*, intp, double*
    ) noexcept nogil
    double (*lower_to_sums)(
        Term, const Formula*, const double*, const double*, intp, double*
    ) noexcept nogil
    bint (*products_to_squares)(double*, double, const double*, intp) noexcept nogil
    void (*finish)(
        Finish, const Formula*, double*, const double*, double, const double*, intp
    ) noexcept nogil
    bint (*are_accurate)(const double*, double, const double*, intp) noexcept nogil
    bint (*store)(const double*, intp, void*, bint) noexcept nogil
    double (*sum_pair)(Term, const Formula*, const double*, const double*) noexcept nogil
    void (*convert)(Kind, const char*, const Adjustment*, double*, intp) noexcept nogil
    void (*subtract)(const double*, const double*, double*, intp) noexcept nogil
    void (*magnitudes)(const double*, intp, double*, double*) noexcept nogil

cdef struct MemberPoints:
    const double* rows
    intp dims
    Term term
    Finish finish

cdef struct KdTreeKernels:
    void (*search)(const KdLayout*, Search*) noexcept nogil
    double (*pool_pairs)(
        Linkage, const MemberPoints*, double*, const Neighbour*, intp, const Neighbour*, intp
    ) noexcept nogil
    void (*search_packet)(const KdLayout*, Search*, Packet*) noexcept nogil

cdef struct FilterKernels:
    bint has_bytes, has_shorts  # whether the level multiplies them
    Rounding (*round_row)(const float*, intp, float*) noexcept nogil
    int32_t (*dot_bytes)(const float*, const float*, intp) noexcept nogil
    void (*pack_bytes)(const float**, intp, intp, float*) noexcept nogil
    intp (*find_band)(FilterTask*, intp) noexcept nogil
    void (*multiply)(const float**, const float*, intp, float*) noexcept nogil
    void (*multiply_shorts)(const float**, const float*, intp, float*) noexcept nogil
    float (*dot)(const float*, const float*, intp) noexcept nogil
    double (*narrow)(Centre, const double*, double, float*, intp) noexcept nogil
    double (*squared_distance)(Centre, Centre, intp) noexcept nogil
    void (*move_towards)(Centre, Centre, double, double*, intp) noexcept nogil

cdef FilterKernels filter_kernels
cdef KdTreeKernels kdtree_kernels
cdef RowKernels row_kernels
cdef MetricKernels metric_kernels


cdef inline void pool_row(
    Linkage linkage, double* pooled, const double* row, double share, intp count
) noexcept nogil:
    """One row, under a linkage that is not geometric."""
    cdef PooledRow only = PooledRow(row, 0, share)
    row_kernels.pool_rows(linkage, 1, pooled, &only, row, 0, count)


cdef inline void pool_by_group(
    Linkage linkage, const double* by_item, const intp* group_of, const double* share,
    intp start, intp stop, double* by_group,
) noexcept nogil:
    """Pool the terms of some items into those of their groups."""
    cdef intp i
    for i in range(start, stop):
        by_group[group_of[i]] = pool(linkage, by_group[group_of[i]], by_item[i], share[i])

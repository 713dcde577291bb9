from libc.stdint cimport int32_t

from ...algorithms.store cimport Store
from ...base.spin_pool cimport SpinPool
from ...base.types cimport Neighbour, intp
from ...distances.matrix cimport Matrix, Place

cdef enum:
    UNFILLED = -1

cdef struct RowState:
    intp column
    double* row      # NULL unless it is in the cache
    intp patched     # the row knows the merges up to this one, or is UNFILLED
    intp scans       # calls of `nearest_owned`
    Neighbour* tree  # a tournament of the minima of the row's blocks, once `scans` is high

cdef struct Merged:  # what patching needs, side by side
    int32_t born, column
    double* row

cdef struct Block:
    Place* residents   # ascending
    Merged* merged     # the other live clusters, oldest first
    intp count, merged_count
    Neighbour nearest  # what the last sweep found here
    intp padding[2]    # to a cache line


cdef class RowCache(Store):
    cdef Matrix matrix
    cdef bint has_scratch
    cdef SpinPool spin_pool
    cdef RowState* clusters
    cdef intp* born         # by cluster: 0, the number of the merge that made it, or DEAD
    cdef intp* made_by      # by merge
    cdef intp merges
    cdef intp written_back  # clusters born up to this merge are residents

    cdef intp width         # columns; dead ones are dropped from time to time
    cdef intp* cluster_at
    cdef intp* born_at
    cdef double* size_at
    cdef Block* blocks
    cdef Place* places
    cdef Merged* merged
    cdef intp block_bits, block_width

    cdef double* cache
    cdef intp cache_size, stride, rows_used, merged_rows
    cdef intp cleared       # entries at the start of the cache that hold no stray bits
    cdef double** free_rows
    cdef intp free_count
    cdef intp* idle       # the residents that have a row, least recently used first
    cdef intp idle_count, most_idle
    cdef double* scratch_row

    # What the spinning pool is working on: a cluster, and a range of entries, columns or rows.
    cdef intp subject, step_start, step_stop

    cdef intp block_count(self) noexcept nogil
    cdef Block* block_of(self, intp cluster) noexcept nogil
    cdef void replace_pair(self, intp a, intp b) noexcept nogil
    cdef void provide_row(self, intp cluster) noexcept nogil
    cdef void clear_up_to(self, intp stop) noexcept nogil
    cdef void release_row(self, intp cluster) noexcept nogil
    cdef void unlist_idle(self, intp cluster) noexcept nogil
    cdef void retire(self, intp cluster) noexcept nogil
    cdef void write_back_oldest(self) noexcept nogil
    cdef void list_merged(self, intp cluster) noexcept nogil
    cdef void unlist_merged(self, intp cluster) noexcept nogil
    cdef void fill_blocks(self) noexcept nogil
    cdef const intp* drop_dead_columns(self) noexcept nogil
    cdef void repack(self, intp rows) noexcept nogil

"""A `RowStore` without a matrix: an original row is computed from the points when it is needed.

Its distances and its order of merges are those of the matrix, bit for bit, for a reducible linkage.
"""

from ...base.types cimport Neighbour, intp
from ...distances.packed_points cimport ALIGNMENT, RUN, PackedPoints
from ...formulas.linkages cimport Linkage, size_factor, size_power
from ...simd.dispatch cimport row_kernels
from .row_store cimport RowStore


cdef class ComputedRowStore(RowStore):
    cdef PackedPoints columns
    cdef bint weighs

    def __init__(
        self, PackedPoints columns, Linkage linkage, parameter, sizes, block_bits, spin_pool
    ):
        n = columns.count
        super().__init__(n, None, linkage, parameter, sizes, 0, block_bits, spin_pool, None)
        self.columns, self.weighs = columns, size_power(linkage) != 0 and sizes is not None
        self.query_cost *= 1 + columns.formula.features // 16

    cdef bint is_spent(self) noexcept nogil:
        return self.columns.is_suspect

    cdef void gather(self, intp cluster, intp block, double* row) noexcept nogil:
        cdef intp start = block * self.block_width
        self.compute(cluster, start, min(start + self.block_width, self.width), row)

    cdef Neighbour scan_original(self, intp cluster, intp start, intp stop) noexcept nogil:
        self.compute(cluster, start, stop, self.scratch_row)
        return self.nearest_in(self.scratch_row, start, stop - start, 1)

    cdef void compute(self, intp cluster, intp start, intp stop, double* row) noexcept nogil:
        """Columns that share a panel with the run's ends pass through a buffer."""
        cdef double ends[ALIGNMENT]
        cdef Linkage linkage = self.linkage
        cdef intp own = self.clusters[cluster].column, first = start, last, t
        while first < stop:
            last = min(first + RUN, stop) // ALIGNMENT * ALIGNMENT
            if first % ALIGNMENT == 0 and first < last:
                self.columns.compute(own, first, last, row + first)
            else:
                t = first - first % ALIGNMENT
                last = min(t + ALIGNMENT, stop)
                self.columns.compute(own, t, last, ends)
                row_kernels.copy_row(ends + first - t, row + first, last - first, False)
            first = last
        if self.weighs:
            for t in range(start, stop):
                row[t] *= size_factor(linkage, self.size_at[own], self.size_at[t])
        if self.squared and not self.columns.gives_squares:
            row_kernels.copy_row(row + start, row + start, stop - start, True)

    cdef bint has_many_dead_columns(self) noexcept nogil:
        return 5 * (self.width - (self.n - self.merges)) > 2 * self.width > self.block_width // 4

    cdef const intp* drop_dead_columns(self) noexcept nogil:
        cdef const intp* kept = RowStore.drop_dead_columns(self)
        self.columns.keep(kept, self.width)
        return kept

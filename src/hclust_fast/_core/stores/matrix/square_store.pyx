"""The plain store: a square copy of the matrix, for as long as that fits the processor's caches.

A merge writes one row and no column, so the entry for a pair is in the younger cluster's row.
"""

cimport numpy as cnp

from ...algorithms.store cimport DEAD, Store
from ...base.types cimport Neighbour, intp, nobody, round_up, row_stride
from ...distances.matrix cimport Matrix
from ...formulas.linkages cimport Linkage, checked, recurs_on_squares
from ...simd.dispatch cimport row_kernels


def square_bytes(intp n):
    """Enough for the copy and its padding."""
    return 8 * (n + 16) * (n + 16)


cdef class SquareStore(Store):
    cdef Linkage linkage
    cdef double parameter
    cdef double* square
    cdef double* sizes
    cdef intp stride, width
    cdef intp* born   # 0, the number of the merge that made the cluster, or DEAD
    cdef intp* patched  # the row knows the merges up to this one
    cdef intp* merged  # the live clusters that are not original, oldest first
    cdef intp merged_count, merges

    def __init__(self, Matrix matrix, Linkage linkage, double parameter, cnp.ndarray sizes):
        """`sizes` may be None for all ones."""
        cdef intp n = matrix.n, i
        self.n = self.query_cost = n
        self.linkage, self.parameter = checked(linkage, False), parameter
        self.squared = recurs_on_squares(linkage)
        self.stride, self.width = row_stride(n), round_up(n, 8)
        self.square = <double*> self.reserve(n * self.stride * sizeof(double))
        self.sizes, self.born = self.doubles(self.width, 1), self.indices(self.width, DEAD)
        self.merged, self.patched = self.indices(n, 0), self.indices(n, 0)
        for i in range(n):
            self.born[i] = 0
            if sizes is not None:
                self.sizes[i] = (<double*> cnp.PyArray_DATA(sizes))[i]
        matrix.mirror(self.squared, self.square, self.stride)

    cdef Neighbour nearest(self, intp cluster, intp worker) noexcept nogil:
        return row_kernels.nearest(self.current_row(cluster), self.born, self.n, self.width)

    cdef Neighbour nearest_owned(self, intp cluster) noexcept nogil:
        cdef intp start = 0 if self.born[cluster] else cluster // 8 * 8
        cdef const double* row = self.square + cluster * self.stride + start
        cdef Neighbour found = row_kernels.nearest(
            row, self.born + start, self.born[cluster] + 1, self.width - start
        )
        found.index += start if found.index >= 0 else 0
        return found

    cdef inline double* current_row(self, intp cluster) noexcept nogil:
        cdef double* row = self.square + cluster * self.stride
        cdef const double* column = self.square + cluster
        cdef const intp* merged = self.merged
        cdef const intp* born = self.born
        cdef intp t = self.merged_count, stride = self.stride, patched = self.patched[cluster]
        while t and born[merged[t - 1]] > patched:
            t -= 1
            row[merged[t]] = column[merged[t] * stride]
        self.patched[cluster] = self.merges
        return row

    cdef void merge(self, intp a, intp b, double height) noexcept nogil:
        cdef double* row = self.current_row(b)
        cdef intp* merged = self.merged
        cdef intp t, kept = 0
        row_kernels.merge_rows(
            self.linkage, self.current_row(a), row, self.sizes, self.width, height, self.sizes[a],
            self.sizes[b], self.parameter,
        )
        row[b] = nobody().distance
        self.sizes[b] += self.sizes[a]
        if self.born[a] or self.born[b]:
            for t in range(self.merged_count):
                merged[kept] = merged[t]
                kept += (merged[t] != a) & (merged[t] != b)
            self.merged_count = kept
        self.merges += 1
        self.born[a], self.born[b], self.patched[b] = DEAD, self.merges, self.merges
        merged[self.merged_count] = b
        self.merged_count += 1

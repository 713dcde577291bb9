"""Each item's summed distance to the others of its cluster: the sum over j of share(j) d(i, j).

The items lie cluster by cluster, and `ends[i]` is where item i's cluster ends. A block holds the
pairs i < j of one cluster with i among its rows and j among its columns. `sum_block` is a pure
function that gives what those pairs add to the rows and to the columns. Each of the two arrays has
a row for the finite distances, and a row for the shares of the items at an infinite distance.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY

from ..base.arena cimport Arena
from ..base.types cimport intp
from ..formulas.linkages cimport Linkage
from ..formulas.metrics cimport TILE_ROWS, Formula, Term
from ..simd.dispatch cimport metric_kernels, pool_row
from .matrix cimport Matrix, entry
from .pairwise cimport SCRATCH_ROWS, Distances, Tiles

cnp.import_array()

cdef enum:
    CHUNK_ENTRIES = 32 << 10
    FEW = 8  # columns, which are not worth a panel

cdef struct Sums:  # both by item
    double* of_rows
    double* of_columns


cdef tuple _zeros(Sums* sums, intp row_start, intp row_stop, intp start, intp stop):
    of_rows, of_columns = np.zeros((2, row_stop - row_start)), np.zeros((2, stop - start))
    sums.of_rows = <double*> cnp.PyArray_DATA(of_rows) - row_start
    sums.of_columns = <double*> cnp.PyArray_DATA(of_columns) - start
    return of_rows, of_columns


cdef class PointSums(Distances):
    """The items are a spec's points. A distance that is not finite spoils both of its sums."""

    cdef const double* shares
    cdef const intp* ends

    def __init__(self, spec, cnp.ndarray shares, cnp.ndarray ends):
        super().__init__(spec)
        self.shares, self.ends = <double*> self.hold(shares), <intp*> self.hold(ends)

    def sum_block(self, intp row_start, intp row_stop, intp start, intp stop):
        cdef Arena memory = Arena(), postings
        cdef double* scratch = <double*> memory.hold(np.zeros(SCRATCH_ROWS * self.formula.features))
        cdef intp i = row_start, last, first, end
        cdef Tiles tiles
        cdef Sums sums
        result = _zeros(&sums, row_start, row_stop, start, stop)
        if not self.is_thin:
            self.make_tiles(&tiles, memory, start, stop, CHUNK_ENTRIES)
        tiles.sink = &sums
        with nogil:
            while i < row_stop:
                last = min(self.ends[i], row_stop)
                first, end = max(i + 1, start), min(self.ends[i], stop)
                if end - first < FEW:
                    self.add_pairs(&tiles, i, last, first, end, scratch)
                else:
                    if self.is_thin:  # whose room depends on where the chunks begin
                        with gil:
                            postings = Arena()
                            self.make_tiles(&tiles, postings, first, end, CHUNK_ENTRIES)
                    tiles.stop, tiles.end = first, end
                    self.add_tiles(&tiles, i, last)
                i = last
        return result

    cdef void add_pairs(
        self, Tiles* tiles, intp row_start, intp row_stop, intp start, intp stop, double* scratch
    ) noexcept nogil:
        cdef Sums* sums = <Sums*> tiles.sink
        cdef const double* row
        cdef double distance
        cdef intp i, j
        for i in range(row_start, min(row_stop, stop - 1)):
            row = self.pick_up(i, scratch)
            for j in range(max(i + 1, start), stop):
                distance = self.between(i, row, j, scratch)
                sums.of_rows[i] += self.shares[j] * distance
                sums.of_columns[j] += self.shares[i] * distance
            self.put_down(i, scratch)

    cdef void add_tiles(self, Tiles* tiles, intp row_start, intp row_stop) noexcept nogil:
        cdef intp i
        while self.next_chunk(tiles):
            i = row_start
            while i < min(row_stop, tiles.stop - 1):
                self.fill_rows(tiles, i, min(row_stop - i, TILE_ROWS), i + 1)
                i += TILE_ROWS

    cdef void emit(
        self, Tiles* tiles, intp i, intp start, double* values, intp count
    ) noexcept nogil:
        cdef Sums* sums = <Sums*> tiles.sink
        cdef Formula run = Formula(count, NULL, 2, 1)
        sums.of_rows[i] += metric_kernels.sum_pair(Term.PRODUCT, &run, values, self.shares + start)
        pool_row(Linkage.AVERAGE, sums.of_columns + start, values, self.shares[i], count)


cdef class MatrixSums(Arena):
    """Item i is row `order[i]` of a matrix, whose entries the caller checks."""

    cdef Matrix matrix
    cdef const double* shares
    cdef const intp* order
    cdef const intp* ends

    def __init__(self, Matrix matrix, cnp.ndarray order, cnp.ndarray shares, cnp.ndarray ends):
        self.matrix, self.order = matrix, <intp*> self.hold(order)
        self.shares, self.ends = <double*> self.hold(shares), <intp*> self.hold(ends)

    def sum_block(self, intp row_start, intp row_stop, intp start, intp stop):
        cdef intp height = row_stop - row_start, width = stop - start, i, j
        cdef double distance, total
        cdef Sums sums
        result = _zeros(&sums, row_start, row_stop, start, stop)
        with nogil:
            for i in range(row_start, row_stop):
                total = 0
                for j in range(max(i + 1, start), min(self.ends[i], stop)):
                    distance = entry(self.matrix, self.order[i], self.order[j])
                    if distance == INFINITY:
                        sums.of_rows[height + i] += self.shares[j]
                        sums.of_columns[width + j] += self.shares[i]
                    elif distance > 0:  # rounding may have left it below
                        total += self.shares[j] * distance
                        sums.of_columns[j] += self.shares[i] * distance
                sums.of_rows[i] = total
        return result

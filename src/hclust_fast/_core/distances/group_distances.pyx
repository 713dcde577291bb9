"""Distances between groups of points, pooled tile by tile without storing the points' own.

d(A, B) is the minimum or the maximum of d(a, b), or the sum of share(a) share(b) d(a, b).
"""

import numpy as np

cimport numpy as cnp

from ..base.arena cimport Arena
from ..base.types cimport intp, set_all
from ..formulas.linkages cimport Linkage, checked, empty_pool, pool
from ..formulas.metrics cimport TILE_ROWS
from ..simd.dispatch cimport pool_by_group, pool_row
from .matrix cimport Matrix
from .pairwise cimport Distances, Tiles

cdef enum:
    CHUNK_ENTRIES = 1 << 12  # small, so that the panels and the pooled row stay near the core
    NARROWEST_CHUNK = 96     # points; each chunk converts and centres the rows again
    LARGEST_CHUNK = 96 << 10
    SMALL_GROUP = 6
    ROWS_TOGETHER = 4

cdef struct Block:  # of the groups' matrix
    intp row, column, height, width
    const double* values


cdef class GroupDistances(Distances):
    """The spec's points lie group by group. For single, complete, average and weighted."""

    def __init__(self, spec, Linkage linkage, cnp.ndarray shares, cnp.ndarray starts):
        super().__init__(spec)
        group_of = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        self.linkage, self.shares = checked(linkage, True), <double*> self.hold(shares)
        self.starts, self.group_of = <intp*> self.hold(starts), <intp*> self.hold(group_of)

    def clear(self, Matrix out, intp start, intp stop, intp worker):
        """Prepare some rows of the groups' float64 matrix."""
        cdef double empty = empty_pool(self.linkage)
        cdef intp i
        with nogil:
            for i in range(start, stop):
                set_all(<double*> out.data + out.offsets[i] + i + 1, out.n - i - 1, empty)

    def pool_block(self, intp row_start, intp row_stop, intp start, intp stop):
        """What a block of pairs adds for each row group and later column group. A pure function."""
        cdef intp first_row = self.group_of[row_start], first = self.group_of[start]
        cdef intp width = self.group_of[stop - 1] + 1 - first, d = self.formula.features
        cdef intp group, i, end, last
        cdef intp height = self.group_of[row_stop - 1] + 1 - first_row
        cdef double empty = empty_pool(self.linkage)
        block = np.full((height, width), empty)
        cdef double* out = <double*> cnp.PyArray_DATA(block)
        cdef Arena memory = Arena()
        cdef Tiles tiles
        self.make_tiles(
            &tiles, memory, max(start, self.starts[first_row + 1]), stop,
            min(max(CHUNK_ENTRIES, NARROWEST_CHUNK * d), <intp> LARGEST_CHUNK),
        )
        # The few groups of one tile's rows are pooled point by point, each in a row of its own.
        tiles.sink = memory.doubles(TILE_ROWS * tiles.width, empty)
        with nogil:
            while self.next_chunk(&tiles):
                i, last = row_start, min(row_stop, self.starts[self.group_of[tiles.stop - 1]])
                while i < last:
                    group, end = self.group_of[i], min(i + TILE_ROWS, last)
                    self.fill_rows(&tiles, i, end - i, self.starts[group + 1])
                    while group <= self.group_of[end - 1] and (
                        end == last or self.starts[group + 1] <= end
                    ):
                        self.fold(
                            self.row_for(&tiles, group), max(tiles.start, self.starts[group + 1]),
                            tiles.stop, out + (group - first_row) * width - first,
                        )
                        set_all(self.row_for(&tiles, group) + tiles.start, tiles.width, empty)
                        group += 1
                    i = end
        return block

    cdef inline double* row_for(self, Tiles* tiles, intp group) noexcept nogil:
        return <double*> tiles.sink + group % TILE_ROWS * tiles.width - tiles.start

    cdef void emit(
        self, Tiles* tiles, intp i, intp start, double* values, intp count
    ) noexcept nogil:
        if self.twins and start <= i + self.twins < start + count:
            values[i + self.twins - start] = 0
        cdef double* pooled = self.row_for(tiles, self.group_of[i])
        pool_row(self.linkage, pooled + start, values, self.shares[i], count)

    cdef void fold(self, const double* by_point, intp start, intp stop, double* out) noexcept nogil:
        cdef intp group, j
        cdef double total
        # Small groups of uneven size would have every end of the inner loop mispredicted.
        if stop - start < SMALL_GROUP * (self.group_of[stop - 1] - self.group_of[start]):
            pool_by_group(self.linkage, by_point, self.group_of, self.shares, start, stop, out)
            return
        for group in range(self.group_of[start], self.group_of[stop - 1] + 1):
            total = out[group]
            for j in range(max(self.starts[group], start), min(self.starts[group + 1], stop)):
                total = pool(self.linkage, total, by_point[j], self.shares[j])
            out[group] = total

    def add_blocks(self, Matrix out, list blocks, intp share, intp shares):
        """Pool results of `pool_block`, in order, into a share of the groups' matrix rows."""
        cdef intp count = len(blocks), index, t, row, skipped
        cdef Arena memory = Arena()
        cdef Block* listed = <Block*> memory.reserve(count * sizeof(Block))
        cdef Block block
        for index, (row_start, start, values) in enumerate(blocks):
            listed[index] = Block(
                self.group_of[row_start], self.group_of[start], values.shape[0], values.shape[1],
                <double*> cnp.PyArray_DATA(values),
            )
        with nogil:
            for index in range(count):
                block = listed[index]
                for t in range(block.height):
                    row, skipped = block.row + t, max(block.row + t + 1 - block.column, 0)
                    if row // ROWS_TOGETHER % shares == share and skipped < block.width:
                        pool_row(
                            self.linkage,
                            <double*> out.data + out.offsets[row] + block.column + skipped,
                            block.values + t * block.width + skipped, 1, block.width - skipped,
                        )

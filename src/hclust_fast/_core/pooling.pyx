"""Distances between groups of points, pooled tile by tile without storing the points' own."""

import numpy as np

cimport numpy as cnp

from .basics cimport intp
from .dispatch cimport row_loops
from .distances cimport Distances, Tiles
from .linkages cimport Linkage, empty_pool, pool
from .matrix cimport Matrix
from .metrics cimport TILE_ROWS
from .workspace cimport Workspace

cnp.import_array()

cdef enum:
    CHUNK_ENTRIES = 1 << 12  # small, so that the panels and the pooled row stay near the core


cdef class Pooling(Distances):
    """The recipe's points lie group by group. For single, complete, average and weighted."""

    cdef Linkage linkage
    cdef const double* shares
    cdef const intp* starts
    cdef const intp* group_of

    def __init__(self, recipe, Linkage linkage, cnp.ndarray shares, cnp.ndarray starts):
        super().__init__(recipe)
        group_of = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        self.buffers += [shares, starts, group_of]
        self.linkage, self.shares = linkage, <double*> cnp.PyArray_DATA(shares)
        self.starts = <intp*> cnp.PyArray_DATA(starts)
        self.group_of = <intp*> cnp.PyArray_DATA(group_of)

    def clear(self, Matrix out):
        out.array.fill(empty_pool(self.linkage))

    def pool_block(self, intp row_start, intp row_stop, intp start, intp stop):
        """What a block of pairs adds for each row group and later column group. A pure function."""
        cdef intp first_row = self.group_of[row_start], first = self.group_of[start]
        cdef intp width = self.group_of[stop - 1] + 1 - first, group, i, end, t
        cdef double empty = empty_pool(self.linkage)
        block = np.full((self.group_of[row_stop - 1] + 1 - first_row, width), empty)
        cdef double* out = <double*> cnp.PyArray_DATA(block)
        cdef Workspace memory = Workspace()
        cdef Tiles tiles
        self.make_tiles(&tiles, memory, max(start, self.starts[first_row + 1]), stop, CHUNK_ENTRIES)
        cdef double* pooled = memory.doubles(tiles.width, empty)
        tiles.sink = pooled
        with nogil:
            while self.next_chunk(&tiles):
                for group in range(first_row, self.group_of[row_stop - 1] + 1):
                    i, end = max(self.starts[group], row_start), self.starts[group + 1]
                    if end >= tiles.stop:
                        break
                    while i < min(end, row_stop):
                        self.fill_rows(&tiles, i, min(min(end, row_stop) - i, TILE_ROWS), end)
                        i += TILE_ROWS
                    self.fold(
                        pooled - tiles.start, max(tiles.start, end), tiles.stop,
                        out + (group - first_row) * width - first,
                    )
                    for t in range(tiles.width):
                        pooled[t] = empty
        return block

    cdef void emit(
        self, Tiles* tiles, intp i, intp start, double* values, intp count
    ) noexcept nogil:
        row_loops.pool_row(
            self.linkage, <double*> tiles.sink + start - tiles.start, values, values, 0,
            self.shares[i], count,
        )

    cdef void fold(self, const double* by_point, intp start, intp stop, double* out) noexcept nogil:
        cdef intp group, j
        cdef double total
        for group in range(self.group_of[start], self.group_of[stop - 1] + 1):
            total = out[group]
            for j in range(max(self.starts[group], start), min(self.starts[group + 1], stop)):
                total = pool(self.linkage, total, by_point[j], self.shares[j])
            out[group] = total

    def add_block(self, Matrix out, intp row_start, intp start, cnp.ndarray[double, ndim=2] block):
        """Pool the result of `pool_block` into the groups' float64 matrix."""
        cdef intp first_row = self.group_of[row_start], first = self.group_of[start], t, skipped
        cdef double* row
        with nogil:
            for t in range(block.shape[0]):
                skipped = max(first_row + t + 1 - first, 0)
                row = <double*> out.data + out.offsets[first_row + t] + first + skipped
                if skipped < block.shape[1]:
                    row_loops.pool_row(
                        self.linkage, row, &block[t, skipped], row, 0, 1, block.shape[1] - skipped
                    )

"""The squared distances of dense rows that are too wide for a panel to stay in cache.

A block of pairs is summed over one slab of features after another, so each point is read once for
the block, and its panel is used by every row while it is near the core.

Goto and van de Geijn (2008), Anatomy of high-performance matrix multiplication.
"""

from libc.string cimport memset

from ..base.arena cimport Arena
from ..base.types cimport intp
from ..formulas.linkages cimport Linkage
from ..formulas.metrics cimport STRIP, TILE_ROWS, Formula, Term, cancels
from ..simd.dispatch cimport metric_kernels, pool_row
from .matrix cimport Matrix
from .pairwise cimport BUFFER_ROWS, Distances, Tiles
from .points cimport part_of, prefetch_part, row_of

cpdef enum:
    COLUMNS = 192  # of a chunk: at most STRIP, and a multiple of every panel width

cdef enum:
    SLAB = 192      # features
    LONE_COST = 16  # of a pair whose rows are read for it alone, in pairs of a block


cdef class SlabDistances(Distances):
    """For a spec of dense points that has a centre."""

    def fill(self, Matrix out, intp row_start, intp row_stop, intp start, intp stop):
        cdef Arena memory = Arena()
        cdef double* sums = <double*> memory.reserve(8 * (row_stop - row_start) * COLUMNS)
        cdef double* values
        cdef Tiles tiles
        cdef intp i, first, last
        cdef bint multiplies = True  # until a chunk has too many pairs that cancel
        tiles.stop, tiles.end, tiles.width = max(start, row_start + 1), stop, COLUMNS
        tiles.sink, tiles.fault = <void*> out, -1
        tiles.panels = <double*> memory.reserve(8 * COLUMNS * SLAB)
        tiles.first = <double*> memory.reserve(8 * TILE_ROWS * STRIP)
        tiles.rows = <double*> memory.reserve(8 * TILE_ROWS * SLAB)
        tiles.buffer = <double*> memory.reserve(8 * BUFFER_ROWS * self.formula.features)
        with nogil:
            while self.next_chunk(&tiles):
                last = min(row_stop, tiles.stop - 1)
                if multiplies:
                    self.sum_block(&tiles, Term.PRODUCT, self.centre, row_start, last, sums)
                    multiplies = self.make_squares(&tiles, row_start, last, sums)
                if not multiplies:
                    self.sum_block(&tiles, self.term, NULL, row_start, last, sums)
                for i in range(row_start, last):
                    first = max(tiles.start, i + 1)
                    values = sums + (i - row_start) * COLUMNS + first - tiles.start
                    self.finish_values(i, first, values, NULL, tiles.stop - first, tiles.buffer)
                    self.emit(&tiles, i, first, values, tiles.stop - first)
        return None if tiles.fault < 0 else divmod(tiles.fault, self.count)

    cdef void sum_block(
        self, Tiles* tiles, Term term, const double* centre, intp start, intp stop, double* sums
    ) noexcept nogil:
        """Sum the terms of some rows with the chunk's points, both less the centre if any."""
        cdef intp width = metric_kernels.panel_width, slab, skipped, i, r, first, last
        cdef intp columns = tiles.stop - tiles.start, panels = (columns - 1) // width + 1, left
        cdef Formula formula = self.formula
        cdef const double* rows[TILE_ROWS]
        cdef double* row
        memset(sums, 0, (stop - start) * COLUMNS * sizeof(double))
        for slab in range((self.formula.features - 1) // SLAB + 1):
            skipped, i = slab * SLAB, start
            formula.features = min(self.formula.features - skipped, <intp> SLAB)
            self.pack(tiles, centre, skipped, formula.features, tiles.panels)
            while i < stop:
                for r in range(TILE_ROWS):
                    row = tiles.rows + r * SLAB
                    rows[r] = part_of(
                        self.points, min(i + r, stop - 1), skipped, formula.features, row
                    )
                    if centre:
                        metric_kernels.subtract(rows[r], centre + skipped, row, formula.features)
                        rows[r] = row
                left = max(i + 1 - tiles.start, 0) // width  # panels before the diagonal
                for r in range(TILE_ROWS):  # the next rows arrive while these are multiplied
                    prefetch_part(
                        self.points, min(i + TILE_ROWS + r, stop - 1), skipped, formula.features
                    )
                    first = left + r * (panels - left) // TILE_ROWS
                    last = left + (r + 1) * (panels - left) // TILE_ROWS
                    metric_kernels.sum_terms(
                        term, &formula, rows, TILE_ROWS,
                        tiles.panels + first * width * formula.features, last - first,
                        tiles.first + first * width,
                    )
                for r in range(min(<intp> TILE_ROWS, stop - i)):
                    pool_row(
                        Linkage.AVERAGE, sums + (i + r - start) * COLUMNS + left * width,
                        tiles.first + r * STRIP + left * width, 1, columns - left * width,
                    )
                i += TILE_ROWS

    cdef bint make_squares(self, Tiles* tiles, intp start, intp stop, double* sums) noexcept nogil:
        """Turn products into squared distances. False if too many cancel to be done one by one."""
        cdef const double* lengths = self.point_terms
        cdef double* squares
        cdef intp i, j, first, lost = 0, d = self.formula.features
        for i in range(start, stop):
            first, squares = max(tiles.start, i + 1), sums + (i - start) * COLUMNS - tiles.start
            if not metric_kernels.products_to_squares(
                squares + first, lengths[i], lengths + first, tiles.stop - first
            ):
                for j in range(first, tiles.stop):
                    lost += cancels(squares[j], lengths[i] + lengths[j])
        if lost * LONE_COST > (stop - start) * (tiles.stop - tiles.start):
            return False
        for i in range(start, stop if lost else start):
            squares = sums + (i - start) * COLUMNS - tiles.start
            for j in range(max(tiles.start, i + 1), tiles.stop):
                if cancels(squares[j], lengths[i] + lengths[j]):
                    squares[j] = metric_kernels.sum_pair(
                        self.term, &self.formula, row_of(self.points, i, tiles.buffer),
                        row_of(self.points, j, tiles.buffer + d),
                    )
        return True

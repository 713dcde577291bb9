"""One streaming pass that turns the matrix of items into the matrix of groups of items.

The distance of two groups follows from the minimum, the maximum or the weighted mean of one term
for each pair of members. See `pool` and `pooled_distance` in linkages.pxd.
"""

import numpy as np

cimport numpy as cnp

from ...base.types cimport prefetch, set_all
from ...distances.matrix cimport Matrix, Place, every_place, places_before
from ...formulas.linkages cimport (
    Linkage, Pooling, checked, empty_pool, inverse_size, pool, pooling_of,
)
from ...simd.dispatch cimport ROWS_AT_ONCE, PooledRow, pool_by_group, row_kernels

cnp.import_array()

cdef enum:
    WAVE = 96  # pieces pooled between writes
    PIECE = 64  # most members pooled by one task, so that a huge group still spreads over threads
    SPARSE = 24  # reading one column in this many is quicker than reading whole rows
    TILE = 16
    EARLIER_ROWS = 512  # for one task, among those that only get a wave's columns
    PAGE = 512  # entries
    SCRATCH_ROWS = ROWS_AT_ONCE + 1  # rows for each worker


cdef class Groups(Arena):
    """A partition of a matrix's items, which starts with each item alone."""

    def __init__(self, cnp.ndarray[double] sizes):
        cdef intp n = len(sizes), i
        self.n, self.leader, self.share = n, self.sequence(n), self.doubles(n, 1)
        self.size, self.spread = self.doubles(n, 0), self.doubles(n, 0)
        for i in range(n):
            self.size[i] = sizes[i]

    def leaders(self):
        """By item."""
        cdef cnp.npy_intp n = self.n
        return cnp.PyArray_SimpleNewFromData(1, &n, cnp.NPY_INTP, self.leader).copy()


cdef class Contraction(Arena):
    """Groups are numbered by their first members, and handled in that order.

    Row g of the result then ends before any row that is still to be read, so the result may
    overwrite the matrix. A group's rows hold only its pairs with later items. Its pairs with
    earlier items turn up when their groups are handled, and are added down a column.
    """

    cdef readonly object leaders, sizes
    cdef Matrix matrix, result
    cdef Linkage linkage
    cdef intp count, pieces, first_piece, wave_size, giant, outsider_count
    cdef const double* share
    cdef double* inverse_size
    cdef double* spread
    cdef intp* group_of
    cdef intp* members       # grouped, and ascending within a group
    cdef intp* piece_start
    cdef Place* outsiders    # the items outside the giant group, if there is one
    cdef list bounds         # of the rows that each task writes
    cdef double* scratch_rows
    cdef double* wave        # one row of pooled terms for each piece of the current wave

    def __init__(self, Matrix matrix, Groups groups, Linkage linkage, cnp.ndarray[double] sizes):
        cdef intp n = matrix.n, i, group, leader
        cdef intp* number = self.indices(n, -1)
        cdef cnp.ndarray[intp] leaders = np.empty(n, np.intp)
        cdef cnp.ndarray[double] group_sizes = np.empty(n)
        self.buffers.append(groups)
        self.matrix, self.linkage, self.share = matrix, checked(linkage, True), groups.share
        self.inverse_size, self.spread = self.doubles(n, 0), self.doubles(n, 0)
        self.group_of = self.indices(n, 0)
        for i in range(n):
            leader = groups.leader[i]
            if number[leader] < 0:
                group = number[leader] = self.count
                leaders[group], group_sizes[group] = leader, groups.size[leader]
                self.spread[group] = groups.spread[leader]
                self.count += 1
            self.group_of[i] = number[leader]
            self.inverse_size[i] = inverse_size(linkage, sizes[i])
        self.leaders, self.sizes = leaders[:self.count], group_sizes[:self.count]
        self.cut_into_pieces()

    cdef void cut_into_pieces(self):
        cdef intp n = self.matrix.n, i, group, start = 0, members
        cdef intp* cursor = self.indices(self.count, 0)
        self.members, self.outsiders = self.indices(n, 0), every_place(self, n)
        self.piece_start = self.indices(n + 1, n)
        self.giant = -1
        for i in range(n):
            cursor[self.group_of[i]] += 1
        for group in range(self.count):
            members, cursor[group] = cursor[group], start
            if pooling_of(self.linkage) == Pooling.MINIMUM and (n - members) * SPARSE < n:
                self.giant = group
            for i in range((members + PIECE - 1) // PIECE):
                self.piece_start[self.pieces] = start + i * PIECE
                self.pieces += 1
            start += members
        for i in range(n):
            group = self.group_of[i]
            self.members[cursor[group]] = i
            cursor[group] += 1
            self.outsiders[self.outsider_count] = Place(i, self.outsider_count)
            self.outsider_count += group != self.giant

    def write(self, Matrix result, threads):
        """Fill a condensed float64 matrix with the distances between the groups."""
        self.result = result
        self.scratch_rows = self.doubles(SCRATCH_ROWS * threads.workers * self.matrix.n, 0)
        # When the groups are few, one wave holds them all.
        cdef intp longest = min(max(<intp> WAVE, 16 * self.matrix.n // self.count), self.pieces)
        self.wave = <double*> self.reserve(longest * self.count * sizeof(double))
        if not self.matrix.is_scratch:
            threads.split_triangle(self._touch_rows, self.count)
        for self.first_piece in range(0, self.pieces, longest):
            self.wave_size = min(longest, self.pieces - self.first_piece)
            threads.split(self._pool_pieces, self.wave_size, max(self.wave_size // 32, 4))
            first, last = self.group_of_piece(0), self.group_of_piece(self.wave_size - 1)
            self.bounds = [*range(0, first, EARLIER_ROWS), *range(first, last + 1, TILE), last + 1]
            threads.map(self._write_rows, len(self.bounds) - 1)
        threads.split_triangle(self._finish_rows, self.count)

    cdef inline intp group_of_piece(self, intp piece) noexcept nogil:
        return self.group_of[self.members[self.piece_start[self.first_piece + piece]]]

    def _touch_rows(self, intp start, intp stop, intp worker):
        """Have all threads get fresh pages. The few rows of a wave would leave that to one."""
        cdef intp g, page
        with nogil:
            for g in range(start, stop):
                for page in range((self.count - g + PAGE - 2) // PAGE):
                    (<double*> self.result.data)[self.result.offsets[g] + g + 1 + page * PAGE] = 0

    def _pool_pieces(self, intp start, intp stop, intp worker):
        cdef double* buffer = self.scratch_rows + SCRATCH_ROWS * worker * self.matrix.n
        cdef double* pooled
        cdef const intp* ends
        cdef intp piece
        with nogil:
            for piece in range(start, stop):
                pooled = self.wave + piece * self.count
                ends = self.piece_start + self.first_piece + piece
                set_all(pooled, self.count, empty_pool(self.linkage))
                if self.group_of_piece(piece) == self.giant:
                    self.pool_outsiders(ends[0], ends[1], pooled, buffer)
                else:
                    self.pool_members(ends[0], ends[1], pooled, buffer)

    cdef void pool_members(self, intp start, intp stop, double* out, double* buffer) noexcept nogil:
        """Pool the members' rows in vectors first, so that only one row is folded by group."""
        cdef intp n = self.matrix.n, first = self.members[start] + 1, t, i, r, end
        cdef double* by_item = buffer + ROWS_AT_ONCE * n
        cdef PooledRow rows[ROWS_AT_ONCE]
        set_all(by_item + first, n - first, empty_pool(self.linkage))
        for t in range(start, stop):  # each row joins the ones before it at its own diagonal
            i, r = self.members[t], (t - start) % ROWS_AT_ONCE
            rows[r] = PooledRow(
                self.matrix.row(i, i + 1, n, buffer + r * n) - (i + 1), self.inverse_size[i],
                self.share[i],
            )
            end = n if r == ROWS_AT_ONCE - 1 or t == stop - 1 else self.members[t + 1] + 1
            row_kernels.pool_rows(self.linkage, r + 1, by_item, rows, self.inverse_size, i + 1, end)
        if pooling_of(self.linkage) == Pooling.MINIMUM:
            pool_by_group(Linkage.SINGLE, by_item, self.group_of, self.share, first, n, out)
        elif pooling_of(self.linkage) == Pooling.MAXIMUM:
            pool_by_group(Linkage.COMPLETE, by_item, self.group_of, self.share, first, n, out)
        elif pooling_of(self.linkage) == Pooling.MEAN:
            pool_by_group(Linkage.AVERAGE, by_item, self.group_of, self.share, first, n, out)

    cdef void pool_outsiders(
        self, intp start, intp stop, double* out, double* buffer
    ) noexcept nogil:
        cdef intp t, k, i, first, group
        for t in range(start, stop):
            i = self.members[t]
            first = places_before(self.outsiders, self.outsider_count, i)
            self.matrix.gather_row(
                i, self.outsiders + first, self.outsider_count - first, False, buffer
            )
            for k in range(first, self.outsider_count):
                group = self.group_of[self.outsiders[k].item]
                out[group] = min(out[group], buffer[k])

    def _write_rows(self, intp task, intp worker):
        cdef intp start = self.bounds[task], stop = self.bounds[task + 1]
        with nogil:
            if pooling_of(self.linkage) == Pooling.MINIMUM:
                _add_wave(Linkage.SINGLE, self, start, stop)
            elif pooling_of(self.linkage) == Pooling.MAXIMUM:
                _add_wave(Linkage.COMPLETE, self, start, stop)
            elif pooling_of(self.linkage) == Pooling.MEAN:
                _add_wave(Linkage.AVERAGE, self, start, stop)

    def _finish_rows(self, intp start, intp stop, intp worker):
        cdef const double* sizes = <double*> cnp.PyArray_DATA(self.sizes)
        cdef intp g
        with nogil:
            for g in range(start, stop):
                row_kernels.finish_pools(
                    self.linkage, <double*> self.result.data + self.result.offsets[g] + g + 1,
                    sizes + g, self.spread + g, self.count - g - 1,
                )


cdef inline void _add_wave(Linkage linkage, Contraction self, intp start, intp stop) noexcept nogil:
    """Add the current wave to some rows of the result: first along them, then down the columns."""
    cdef intp count = self.count, piece, group, other, tile
    cdef double* data = <double*> self.result.data
    cdef const intp* offsets = self.result.offsets
    cdef const double* pooled
    cdef double* row
    cdef bint is_first
    for piece in range(self.wave_size):
        group, pooled = self.group_of_piece(piece), self.wave + piece * count
        if start <= group < stop:
            row = data + offsets[group]
            is_first = self.first_piece + piece == 0 or self.group_of_piece(piece - 1) != group
            for other in range(group + 1, count):
                row[other] = (
                    pooled[other] if is_first else pool(linkage, row[other], pooled[other], 1)
                )
    cdef intp first = self.group_of_piece(0), last = self.group_of_piece(self.wave_size - 1)
    for tile in range(start // TILE, (stop + TILE - 1) // TILE):
        for other in range((tile + 1) * TILE, min((tile + 2) * TILE, stop)):
            for group in range((last - first) // 8 + 2):
                prefetch(data + offsets[other] + first + 8 * group)
        for piece in range(self.wave_size):
            group, pooled = self.group_of_piece(piece), self.wave + piece * count
            for other in range(max(tile * TILE, start), min((tile + 1) * TILE, stop, group)):
                row = data + offsets[other]
                row[group] = pool(linkage, row[group], pooled[other], 1)

"""One streaming pass that lists each item's close neighbours, and checks every entry.

Any radius is correct, so radii are estimated from a sample and then stay fixed. The pass is thus a
pure function of each block of rows, and costs the same however the rows are ordered.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from ...base.types cimport neighbour, scramble
from ...distances.matrix cimport entry
from ...simd.dispatch cimport row_kernels

cpdef enum:
    MOST_PAIRS_PER_ITEM = 160

cdef enum:
    SAMPLE_COLUMNS = 1024
    MOST_PARTS = 16
    APART = 8  # entries of a list, so that no two threads write to one cache line

# Bounds subtract from its square over the smallest weight, which has to be finite.
cdef double LARGEST_RADIUS = 1e137

cdef struct Pair:
    int32_t i, j
    double distance


cdef class ClosePairs(Arena):
    def __init__(self, Matrix matrix, intp wanted, bint one_radius, threads):
        """List about `wanted` neighbours for each item, or on average with `one_radius`."""
        cdef intp n = matrix.n
        self.matrix, self.n = matrix, n
        self.radius = self.doubles(n, 0)
        self.nearest_after = <Neighbour*> self.reserve(n * sizeof(Neighbour))
        search = _Search(self, wanted, one_radius, threads.workers)
        if not one_radius:
            threads.split(search.sample_columns, n, SAMPLE_COLUMNS)
        blocks = threads.split_triangle(search.scan_rows, n)
        self.overflowed = search.allowance < 0
        if not (self.overflowed or matrix.is_suspect):
            _Lists(self, blocks).fill(threads)


cdef class _Search(Arena):
    cdef ClosePairs result
    cdef Matrix matrix
    cdef intp wanted
    cdef bint one_radius
    cdef readonly intp allowance
    cdef double* column_radius  # what an item wants from the rows before its own
    cdef double* scratch_rows
    cdef intp* scratch_columns

    def __init__(self, ClosePairs result, intp wanted, bint one_radius, intp workers):
        cdef intp n = result.matrix.n
        self.result, self.matrix = result, result.matrix
        self.wanted, self.one_radius = wanted, one_radius
        self.allowance = MOST_PAIRS_PER_ITEM * n
        self.column_radius = self.doubles(n, self.common_radius() if one_radius else INFINITY)
        self.scratch_rows = <double*> self.reserve(workers * n * sizeof(double))
        self.scratch_columns = <intp*> self.reserve(workers * n * sizeof(intp))

    cdef double common_radius(self) except? -1:
        cdef intp n = self.matrix.n, draws_per_item = 8, t, i
        cdef cnp.ndarray[double] sample = np.empty(draws_per_item * n)
        with nogil:
            for t in range(draws_per_item * n):
                i = t // draws_per_item
                sample[t] = entry(self.matrix, i, (i + 1 + scramble(t) % (n - 1)) % n)
        rank = min(draws_per_item * self.wanted, len(sample) - 1)
        return np.partition(sample, rank)[rank]

    def sample_columns(self, intp start, intp stop, intp worker):
        """Take each column's third smallest entry in one row from every `stride`."""
        cdef int64_t smallest[2][SAMPLE_COLUMNS]
        cdef int64_t* third = <int64_t*> self.column_radius
        cdef double* buffer = self.scratch_rows + worker * self.matrix.n
        cdef intp stride = max(self.wanted // 3, 1) * 2, block, i, first
        with nogil:
            memcpy(smallest[0], third + start, (stop - start) * sizeof(double))
            memcpy(smallest[1], third + start, (stop - start) * sizeof(double))
            for block in range(stop // stride + 1):
                i = (block + 1) * stride + scramble(block + 1) % stride
                if i + 1 < stop:
                    self.matrix.prefetch_row(i, max(i + 1, start), stop - 1)
                i = block * stride + scramble(block) % stride
                first = max(i + 1, start)
                if first < stop:
                    row_kernels.keep_three_smallest(
                        self.matrix.row(i, first, stop, buffer), &smallest[0][first - start],
                        &smallest[1][first - start], third + first, stop - first,
                    )

    def scan_rows(self, intp start, intp stop, intp worker):
        """The pairs of these rows that either end may want."""
        cdef intp n = self.matrix.n, i, t, count, hits, total = 0, room = 0
        cdef intp rank = self.wanted * 2 // 3
        cdef double* buffer = self.scratch_rows + worker * n
        cdef intp* columns = self.scratch_columns + worker * n
        cdef Neighbour* nearest
        cdef const double* row
        cdef double radius
        cdef Pair* pairs = NULL
        found = np.empty(0, np.uint8)
        with nogil:
            for i in range(start, stop):
                count, nearest = n - i - 1, self.result.nearest_after + i
                row = self.matrix.row(i, i + 1, n, buffer)
                nearest[0] = row_kernels.nearest_and_radius(row, count, rank, &radius)
                nearest.index += i + 1 if count else 0
                if self.one_radius or self.column_radius[i] < radius:
                    radius = self.column_radius[i]
                radius = self.result.radius[i] = min(radius, LARGEST_RADIUS)
                if total > self.allowance:
                    self.matrix.check_entries(row, count)
                    continue
                hits = row_kernels.find_and_check(
                    row, self.column_radius + i + 1, radius, count, columns, self.matrix.smallest,
                    self.matrix.largest,
                )
                if hits < 0:
                    hits = ~hits
                    self.matrix.check_entries(row, count)
                if total + hits > room:
                    room = 2 * (total + hits) + 4 * self.wanted * (stop - i)
                    with gil:
                        found.resize(room * sizeof(Pair), refcheck=False)
                        pairs = <Pair*> cnp.PyArray_DATA(found)
                for t in range(hits):
                    pairs[total + t] = Pair(i, i + 1 + columns[t], row[columns[t]])
                total += hits
        self.allowance -= total
        found.resize(total * sizeof(Pair) if self.allowance >= 0 else 0, refcheck=False)
        return found


cdef class _Lists(Arena):
    """Gives each pair to the ends whose radius it is inside, by a counting sort in a few parts.

    An item also gets one neighbour that lies exactly on its radius, which is what links duplicates.
    """

    cdef ClosePairs result
    cdef list blocks
    cdef intp parts
    cdef intp* places  # by part and item: its count of pairs, and then where the last one went

    def __init__(self, ClosePairs result, list blocks):
        self.result, self.blocks, self.parts = result, blocks, min(len(blocks), MOST_PARTS)
        self.places = <intp*> self.reserve(self.parts * result.n * sizeof(intp))

    def fill(self, threads):
        cdef ClosePairs result = self.result
        cdef intp n = result.n, total = 0, i, part
        threads.map(self._count, self.parts)
        result.starts = result.indices(n + 1, 0)
        for i in range(n):
            for part in range(self.parts - 1, -1, -1):
                total = self.places[part * n + i] = total + self.places[part * n + i]
            total += result.nearest_after[i].distance == result.radius[i]
            result.starts[i + 1] = total
        result.lists = <Neighbour*> result.reserve((total + APART * self.parts) * sizeof(Neighbour))
        threads.map(self._deal, self.parts)
        for i in range(n):
            if result.nearest_after[i].distance == result.radius[i]:
                result.lists[result.starts[i + 1] - 1] = result.nearest_after[i]

    cdef list _blocks_of(self, intp part):
        cdef intp count = len(self.blocks)
        return self.blocks[count * part // self.parts : count * (part + 1) // self.parts]

    def _count(self, intp part, intp worker):
        cdef const double* radius = self.result.radius
        cdef intp* counts = self.places + part * self.result.n
        cdef const Pair* pairs
        cdef intp t, count
        memset(counts, 0, self.result.n * sizeof(intp))
        for block in self._blocks_of(part):
            pairs, count = <Pair*> cnp.PyArray_DATA(block), len(block) // sizeof(Pair)
            with nogil:
                for t in range(count):
                    counts[pairs[t].i] += pairs[t].distance < radius[pairs[t].i]
                    counts[pairs[t].j] += pairs[t].distance < radius[pairs[t].j]

    def _deal(self, intp part, intp worker):
        cdef ClosePairs result = self.result
        cdef intp* places = self.places + part * result.n
        cdef intp t, count, bin = result.starts[result.n] + APART * part
        cdef const Pair* pairs
        cdef Pair pair
        for block in self._blocks_of(part):
            pairs, count = <Pair*> cnp.PyArray_DATA(block), len(block) // sizeof(Pair)
            with nogil:
                for t in range(count):
                    pair = pairs[t]
                    _offer(result, places, pair.i, neighbour(pair.distance, pair.j), bin)
                    _offer(result, places, pair.j, neighbour(pair.distance, pair.i), bin)


cdef inline void _offer(
    ClosePairs result, intp* places, intp item, Neighbour other, intp bin
) noexcept nogil:
    """Prepend `other` to the item's list or, to avoid a branch, drop it in the slot `bin`."""
    cdef intp is_inside = other.distance < result.radius[item]
    places[item] -= is_inside
    result.lists[bin + (-is_inside & (places[item] - bin))] = other

"""Puts points in the order of a k-d tree's leaves.

Each span is split across its widest dimension (Friedman, Bentley and Finkel, 1977) by quickselect.
The first few are too few to share out, so all threads deal each of them about two pivots that
bracket its middle (Floyd and Rivest, 1975).
"""

from functools import partial

import numpy as np

cimport numpy as cnp

from ...base.arena cimport Arena
from ...base.buckets cimport Buckets
from ...base.types cimport Neighbour, intp, neighbour, partition_items, prefetch, scramble
from ...simd.kdtree_layout cimport LEAF

cdef enum:
    SAMPLE = 24
    AHEAD = 32
    TASK = 1 << 13  # points
    DEALT_FROM = 1 << 17
    DEALT_DEPTHS = 3
    DRAWN = 4096  # for the two pivots
    MARGIN = 112  # places of that sample on either side of the rank: 3.5 standard deviations

cdef struct Rows:
    const double* values
    intp dims


def tree_order(points, threads):
    """The rows of a C-contiguous float64 array, leaf by leaf."""
    cdef _Sorter sorter = _Sorter(points)
    threads.split(sorter.number, len(points), 4 * TASK)
    spans = sorter.deal(0, len(points), 0, threads)
    while spans:
        halves = threads.map(lambda index, worker: sorter.work_on(*spans[index]), len(spans))
        spans = [span for pair in halves for span in pair]
    return sorter.order


cdef class _Sorter(Arena):
    """A span is a start, a stop, and which of two buffers holds its items."""

    cdef Rows rows
    cdef intp short_span
    cdef Neighbour* items[2]  # a coordinate and a row
    cdef Buckets buckets
    cdef readonly object order

    def __init__(self, cnp.ndarray points):
        cdef intp n = len(points)
        self.rows = Rows(<double*> cnp.PyArray_DATA(points), points.shape[1])
        self.short_span = min(max(n // 24, TASK // 2), 4 * TASK)
        self.order = np.empty(n, np.intp)
        self.items[0] = <Neighbour*> self.reserve(n * sizeof(Neighbour))
        if n > DEALT_FROM:
            self.items[1] = <Neighbour*> self.reserve(n * sizeof(Neighbour))
            self.buckets = Buckets(n)

    def number(self, intp start, intp stop, intp worker):
        cdef intp i
        with nogil:
            for i in range(start, stop):
                self.items[0][i].index = i

    cdef list deal(self, intp start, intp stop, intp depth, threads):
        """Split a long span on all threads, and give the spans that are left to single ones."""
        cdef intp count = stop - start, rank = _left_count(count), side = depth % 2, t, row
        if count <= DEALT_FROM or depth == DEALT_DEPTHS:
            return [(start, stop, side)]
        cdef const Neighbour* items = self.items[side] + start
        cdef Neighbour* out = self.items[1 - side] + start
        cdef intp dimension = _widest_dimension(self.rows, items, count), step = count // DRAWN
        cdef const intp* starts = self.buckets.starts
        cdef double lower, upper
        with nogil:
            for t in range(DRAWN):
                row = items[t * step + scramble(t) % step].index
                out[t] = neighbour(self.rows.values[row * self.rows.dims + dimension], row)
            lower = _value_at(out, DRAWN, rank * DRAWN // count - MARGIN)
            upper = _value_at(out, DRAWN, rank * DRAWN // count + MARGIN)
        threads.split(partial(self._label, start, side, dimension, lower, upper), count, 2 * TASK)
        self.buckets.deal(items, out, count, 3, threads)
        t = (rank > starts[1]) + (rank > starts[2])
        with nogil:
            _select(out + starts[t], starts[t + 1] - starts[t], rank - starts[t])
        depth += 1
        return self.deal(start, start + rank, depth, threads) + self.deal(
            start + rank, stop, depth, threads
        )

    def _label(
        self, intp first, intp side, intp dimension, double lower, double upper,
        intp start, intp stop, intp worker,
    ):
        cdef Neighbour* items = self.items[side] + first
        cdef unsigned char* labels = self.buckets.labels
        cdef intp i
        with nogil:
            _read_coordinates(self.rows, items + start, stop - start, dimension)
            for i in range(start, stop):
                labels[i] = (items[i].distance >= lower) + (items[i].distance > upper)

    def work_on(self, intp start, intp stop, intp side):
        """Split a long span once and give its parts, or finish a short one."""
        cdef Neighbour* items = self.items[side] + start
        cdef intp middle
        if stop - start <= self.short_span:
            self.finish(items, stop - start, <intp*> cnp.PyArray_DATA(self.order) + start)
            return []
        with nogil:
            middle = start + _split(self.rows, items, stop - start)
        return [(start, middle, side), (middle, stop, side)]

    cdef int finish(self, Neighbour* items, intp count, intp* order) except -1:
        """On a copy of the span's rows, which stays in the cache."""
        cdef Arena memory = Arena()
        cdef intp dims = self.rows.dims, i, k
        cdef double* copy = <double*> memory.reserve(count * dims * sizeof(double))
        with nogil:
            for i in range(count):
                prefetch(self.rows.values + items[min(i + AHEAD, count - 1)].index * dims)
                for k in range(dims):
                    copy[i * dims + k] = self.rows.values[items[i].index * dims + k]
                order[i], items[i].index = items[i].index, i
            _split_all(Rows(copy, dims), items, count)
            for i in range(count):
                items[i].index = order[items[i].index]
            for i in range(count):
                order[i] = items[i].index
        return 0


cdef void _split_all(Rows rows, Neighbour* items, intp count) noexcept nogil:
    cdef intp left
    while count > LEAF:
        left = _split(rows, items, count)
        _split_all(rows, items, left)
        items, count = items + left, count - left


cdef intp _split(Rows rows, Neighbour* items, intp count) noexcept nogil:
    cdef intp left = _left_count(count)
    _read_coordinates(rows, items, count, _widest_dimension(rows, items, count))
    _select(items, count, left)
    return left


cdef void _read_coordinates(Rows rows, Neighbour* items, intp count, intp dimension) noexcept nogil:
    cdef const double* column = rows.values + dimension
    cdef intp prefetched = count - AHEAD if count * rows.dims > TASK else 0, i
    for i in range(prefetched):
        prefetch(column + items[i + AHEAD].index * rows.dims)
        items[i].distance = column[items[i].index * rows.dims]
    for i in range(max(prefetched, 0), count):
        items[i].distance = column[items[i].index * rows.dims]


cdef intp _widest_dimension(Rows rows, const Neighbour* items, intp count) noexcept nogil:
    """By a sample's variance, which a few far points sway less than they do the range."""
    cdef const double* sample[SAMPLE]
    cdef intp t, k, widest = 0, step = count // SAMPLE
    cdef double difference, total, squares, largest = 0
    if rows.dims == 1:
        return 0
    for t in range(SAMPLE):
        sample[t] = rows.values + items[t * step].index * rows.dims
    for k in range(rows.dims):
        total = squares = 0
        for t in range(SAMPLE):
            difference = sample[t][k] - sample[0][k]
            total, squares = total + difference, squares + difference * difference
        if squares - total * total / SAMPLE > largest:
            widest, largest = k, squares - total * total / SAMPLE
    return widest


cdef inline intp _left_count(intp count) noexcept nogil:
    """The left part gets a power of two of full leaves, which is what the tree's nodes hold."""
    cdef intp left = LEAF
    while 2 * left < count:
        left *= 2
    return left


cdef void _select(Neighbour* items, intp count, intp rank) noexcept nogil:
    """Move the `rank` smallest items to the front."""
    cdef double pivot
    cdef intp below
    while 0 < rank < count:
        pivot = _pivot(items, count, rank)
        below = partition_items(items, count, pivot, False)
        if below == 0:
            below = partition_items(items, count, pivot, True)
            if below >= rank:
                return
        if rank <= below:
            count = below
        else:
            items, count, rank = items + below, count - below, rank - below


cdef inline double _pivot(Neighbour* items, intp count, intp rank) noexcept nogil:
    """In a long span, aim just past the rank, so that the longer side is done with."""
    cdef Neighbour sample[256]
    cdef intp t, drawn = min(count // 32, 256), place
    cdef double a = items[count // 4].distance, b = items[count // 2].distance
    if drawn < 12:
        return max(min(a, b), min(max(a, b), items[count - 1 - count // 4].distance))
    for t in range(drawn):
        sample[t] = items[t * (count // drawn) + scramble(t) % 32]
    place = rank * drawn // count + (1 + drawn // 32) * (1 if 2 * rank < count else -1)
    return _value_at(sample, drawn, place)


cdef double _value_at(Neighbour* items, intp count, intp place) noexcept nogil:
    """The value that sorting would put at this place, or at the nearer end."""
    cdef intp t
    place = min(max(place, 0), count - 1)
    _select(items, count, place + 1)
    cdef double value = items[0].distance
    for t in range(place + 1):
        value = max(value, items[t].distance)
    return value
